"""A caller that is terminated, and a temporary folder that is full."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import onnxprobe

HEAD = '<ir_version: 8, opset_import: ["" : 17]>'
ENDLESS = """g (float[2] x) => (float[2] y) <bool go = {1}, int64 n = {9000000000000}> {
  y = Loop(n, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) { d = Identity(c)  w = Neg(v) }>
}"""
CALLER = """
import signal, sys, numpy, onnx.parser, onnxprobe
signal.signal(signal.SIGINT, signal.default_int_handler)
x = numpy.ones(2, numpy.float32)
onnxprobe.check(onnx.parser.parse_model(sys.argv[1]), (x, x), engine=sys.argv[2])
"""


def descendants(pid):
    children = [int(word) for file in Path(f"/proc/{pid}/task").glob("*/children") for word in file.read_text().split()]
    return children + [inner for child in children for inner in descendants(child)]


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize(
    ("number", "engine", "send"),
    [
        (signal.SIGTERM, "onnxruntime", os.kill),
        (signal.SIGINT, "onnxruntime", os.kill),
        (signal.SIGKILL, "python-onnxruntime", os.kill),
        (signal.SIGKILL, "onnxruntime", os.killpg),
    ],
)
def test_a_terminated_caller_leaves_no_process_and_no_file(tool, root, tmp_path, number, engine, send):
    environment = {**os.environ, "TMPDIR": str(tmp_path), "ONNXPROBE_TOOL": str(tool.path)}
    command = [sys.executable, "-B", "-c", CALLER, HEAD + ENDLESS, engine]
    with subprocess.Popen(command, cwd=root / "python", env=environment, start_new_session=True) as caller:
        is_working = soon(lambda: any(tmp_path.glob("*/reply.onnx")))
        started = descendants(caller.pid)
        send(caller.pid, number)
    try:
        assert is_working
        assert len(started) >= 2
        assert soon(lambda: not any(map(is_running, started)))
        assert list(tmp_path.iterdir()) == []
    finally:
        for pid in filter(is_running, started):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(("command", "blocks"), [("check", 128), ("audit", 128), ("check", 0)])
def test_a_worker_that_cannot_write_its_reply_names_the_temporary_folder(tool, tmp_path, command, blocks):
    python, temporary, model = tmp_path / "python", tmp_path / "temporary", tmp_path / "model.onnx"
    python.write_text(f'#!/bin/sh\nulimit -f {blocks}\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    temporary.mkdir()
    text = "g (float[n] x) => (float[m] y) <int64[1] times = {50000}> { y = Tile(x, times) }"
    onnx.save(onnx.parser.parse_model(HEAD + text), model)
    np.savez(tmp_path / "a.inputs.npz", x=np.ones(1, np.float32))
    np.savez(tmp_path / "a.outputs.npz", y=np.ones(50000, np.float32))
    words = [command, model, *([tmp_path] if command == "check" else []), "--engine", "python-onnxruntime"]
    report = tool.json(*words, "--python", python, status=2, env={**os.environ, "TMPDIR": str(temporary)})
    assert list(report) == ["error"]
    assert (report["error"]["code"], report["error"]["file"]) == ("write_failed", str(temporary))


def test_values_that_do_not_fit_the_temporary_folder_name_it():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(onnxprobe.Error) as caught:
            onnxprobe.compare(np.ones(1 << 20), np.ones(1 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.code, caught.value.file) == ("write_failed", tempfile.gettempdir())
