"""An interrupted command says what it knows, leaves no file behind, and ends by the signal. Trials end themselves."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from conftest import Tool


def interrupt_once_it_writes(command: list[object], folder: Path, number: signal.Signals) -> int:
    # A shell makes its background jobs ignore SIGINT, and the tool would inherit that.
    words = ["env", "--default-signal", *map(str, command)]
    with subprocess.Popen(words, env={**os.environ, "TMPDIR": str(folder)}) as process:
        while not any(folder.iterdir()) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(number)
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_archive_leaves_nothing(tool: Tool, tmp_path: Path, number: signal.Signals) -> None:
    # A sparse file, so large that the archive cannot be done before the signal comes.
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (2 << 30,))
    out = tmp_path / "out"
    out.mkdir()
    assert interrupt_once_it_writes([tool.path, "convert", tmp_path / "x.npy", out / "x.npz"], out, number) == -number
    assert list(out.iterdir()) == []


def spinning_model(file: Path) -> Path:
    """It negates its input, after as many idle turns as `turns` says."""
    text = """<ir_version: 8, opset_import: ["" : 17]> g (float[N] x, int64 turns) => (float[N] y) <bool yes = {1}> {
        y = Loop<body = turn (int64 i, bool go, float[N] s) => (bool again, float[N] next) {
            again = Identity(go)  next = Neg(x) }>(turns, yes, x) }"""
    onnx.save(onnx.parser.parse_model(text), file)
    return file


def test_ctrl_c_prints_what_is_known_and_a_failure_is_told_before_that(tool: Tool, tmp_path: Path) -> None:
    x = np.ones(3, np.float32)
    for number, turns in enumerate([1] * 5000 + [1 << 60]):
        np.savez(tmp_path / f"call{number}.inputs.npz", x=x, turns=np.array(turns))
        np.save(tmp_path / f"call{number}.outputs.npy", x)
    words = ["env", "--default-signal", tool.path, "check", spinning_model(tmp_path / "model.onnx"), tmp_path]
    with subprocess.Popen(list(map(str, words)), stderr=subprocess.PIPE, text=True) as process:
        try:
            early = process.stderr.readline()
        finally:
            process.send_signal(signal.SIGINT)
        last = process.stderr.read()
    assert re.fullmatch(r"DIFFERENT: \d+ of the first \d+ of 5001 calls; the report follows\n", early)
    assert "interrupted (" in last
    assert "so far: DIFFERENT: " in last
    assert process.returncode == -signal.SIGINT


def test_a_failure_that_follows_ctrl_c_is_not_reported(tool: Tool, tmp_path: Path) -> None:
    # The engine's reply is missing, as it is once the interrupted command has removed its temporary folder.
    engine = tmp_path / "engine.sh"
    engine.write_text('#!/bin/sh\nread -r request\nkill -INT "$PPID"\necho "@done 100"\n')
    engine.chmod(0o755)
    model = spinning_model(tmp_path / "model.onnx")
    words = ["env", "--default-signal", tool.path, "audit", model, "--engine", engine]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300)
    assert "error[" not in done.stderr
    assert done.returncode == -signal.SIGINT


def test_a_made_up_call_that_never_ends_is_stopped_and_is_no_finding(tool: Tool, tmp_path: Path) -> None:
    # Exchanging the two inputs, as check tries on a call that fails, gives the Loop endless turns.
    text = """<ir_version: 8, opset_import: ["" : 17]> g (int64 turns, int64 large) => (int64 y) <bool yes = {1}> {
        y = Loop<body = turn (int64 i, bool go, int64 s) => (bool again, int64 next) {
            again = Identity(go)  next = Identity(s) }>(turns, yes, large) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    np.savez(tmp_path / "call.inputs.npz", turns=np.array(2), large=np.array(1 << 60))
    np.save(tmp_path / "call.outputs.npy", np.array(7))
    words = [tool.path, "check", tmp_path / "model.onnx", tmp_path, "--json"]
    report = json.loads(subprocess.run(list(map(str, words)), capture_output=True, timeout=300).stdout)
    assert (report["verdict"], report["findings"]) == ("different", [])
