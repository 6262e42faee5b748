"""The Python worker, with the real engines."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest

import onnxprobe
from texts import codes, written

ENGINES = ["python-onnxruntime", "openvino", "opencv", "reference"]
PYTHON = ["--python", sys.executable]
BERT, RESIZE, LLM = (
    Path("tests/data/models/tiny-bert"),
    Path("tests/data/engines/resize"),
    Path("examples/data/tiny-llm"),
)
ENDLESS = """<ir_version: 8, opset_import: ["" : 17]>
g (float[2] x) => (float[2] y) <bool go = {1}, int64 n = {9000000000000}> {
  y = Loop(n, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) { d = Identity(c)  w = Neg(v) }>
}"""


@pytest.mark.parametrize("engine", ENGINES)
def test_each_engine_keeps_the_contract(tool, engine):
    assert tool.json("engines", "--engine", engine, *PYTHON)["findings"] == []


@pytest.mark.parametrize("engine", ["python-onnxruntime", "openvino", "reference"])
def test_a_model_with_external_data_and_a_cache_matches(tool, root, engine):
    assert tool.json("check", root / LLM / "model.onnx", root / LLM, "--auto", "--engine", engine, *PYTHON)["match"]


def test_a_missing_engine_says_how_to_get_it(tool, tmp_path):
    (tmp_path / "openvino.py").write_text("raise ImportError('No module named openvino')")
    path = os.pathsep.join([str(tmp_path), os.getenv("PYTHONPATH", "")])
    listed = tool.json("engines", *PYTHON, env={**os.environ, "PYTHONPATH": path})["engines"]
    missing = [row for row in listed if not row["available"]]
    assert [row["name"] for row in missing] == ["openvino"]
    assert "pip install --no-deps openvino" in missing[0]["detail"]
    assert listed[-1]["engine"]["version"] == onnx.__version__


def test_openvinos_wrong_resize_is_proven_and_reproduced(tool, root, tmp_path):
    model, flags = root / RESIZE / "model.onnx", ["--auto", "--engine", "openvino", *PYTHON]
    report = tool.json("locate", model, model, "--inputs", root / RESIZE, "--repro", tmp_path, *flags, status=1)
    assert (report["culprit"]["op"], report["proven"], report["engine"]["name"]) == ("Resize", True, "OpenVINO")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert codes(tool.json("check", tmp_path / "model.onnx", tmp_path, *flags, status=1)) == ["engine-differs"]
    tool("check", tmp_path / "model.onnx", tmp_path, "--auto", "--engine", "reference", *PYTHON)


def test_audit_names_the_node_that_another_engine_gets_wrong(tool, root):
    report = tool.json("audit", root / RESIZE / "model.onnx", "--engine", "openvino", *PYTHON, status=1)
    assert [(finding["code"], finding["place"]) for finding in report["findings"]] == [("engine-differs", "n_up")]
    assert report["tests"][-1]["status"] == "failed"


def test_a_provider_that_runs_nothing_is_no_match(tool, root):
    report = tool.json("check", root / BERT / "model.onnx", root / BERT, "--provider", "azure", *PYTHON, status=1)
    assert (report["match"], codes(report), report["engine"]["provider"]) == (False, ["provider-fallback"], "azure")


def test_custom_operators_reach_pythons_runtime(tool, tmp_path):
    text = (
        """<ir_version: 8, opset_import: ["" : 17, "local" : 1]> g (float[3] x) => (int64 n) { n = local.Count(x) }"""
    )
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.zeros(3, np.float32))
    option = f"custom_ops={tool.path.parent / 'tests/libtest_custom_ops.so'}"
    tool("run", "model.onnx", "x.npy", "-o", "n.npz", "--engine-option", option, *PYTHON, cwd=tmp_path)
    assert np.load(tmp_path / "n.npz")["n"] == 3


def test_eval_runs_on_another_engine(tool):
    report = tool.json("eval", "--case", "AtenRollRelu", "--engine", "reference", *PYTHON)
    assert report["engine"]["name"] == "onnx.reference"
    assert [result["outcome"] for result in report["results"]] == ["passed", "passed"]


def test_every_model_that_an_engine_is_handed_passes_the_checker(tool, root, tmp_path):
    environment = {**os.environ, "ONNXRT_DUMP_PATH": str(tmp_path / "m")}
    tool(
        "locate",
        root / LLM / "model.torchscript.onnx",
        root / LLM / "faulty.onnx",
        "--inputs",
        root / LLM / "call1.inputs.onnx",
        "--auto",
        status=1,
        env=environment,
    )
    models = [file for file in tmp_path.glob("m*.onnx") if file.stem[1:].isdigit()]
    assert len(models) > 100
    for file in models:
        onnx.checker.check_model(file, full_check=True)


def workers_of(process):
    return [
        int(pid) for file in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in file.read_text().split()
    ]


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"


@pytest.mark.parametrize("engine", ["onnxruntime", "python-onnxruntime"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_tool_leaves_no_worker_and_no_file(tool, tmp_path, engine, number):
    onnx.save(onnx.parser.parse_model(ENDLESS), tmp_path / "model.onnx")
    onnxprobe.save(tmp_path / "x.onnx", {"x": np.ones(2, np.float32)})
    (scratch := tmp_path / "scratch").mkdir()
    command = [tool.path, "run", "model.onnx", "x.onnx", "-o", "y.onnx", "--engine", engine, *PYTHON]
    dump = {"TMPDIR": str(scratch), "ONNXRT_DUMP_PATH": str(tmp_path / "dump")}
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, **dump}) as process:
        while not (tmp_path / "dump0.call0.inputs.onnx").exists():  # it is written just before the run
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(0.2)
        (worker,) = workers_of(process)
        process.send_signal(number)
    deadline = time.monotonic() + 20
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(worker)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("engine", ["python-onnxruntime", "openvino"])
@pytest.mark.parametrize("dtypes", [("bfloat16", "float"), ("float", "bfloat16")])
def test_bfloat16_goes_in_and_out(tool, tmp_path, engine, dtypes):
    numbers = [getattr(onnx.TensorProto, name.upper()) for name in dtypes]
    x, y = (
        np.array([1.5, -3e20, 0]).astype(ml_dtypes.bfloat16).astype(onnx.helper.tensor_dtype_to_np_dtype(n))
        for n in numbers
    )
    model = written(
        tmp_path / "m.onnx", f"g ({dtypes[0]}[3] x) => ({dtypes[1]}[3] y) {{ y = Cast<to = {numbers[1]}>(x) }}"
    )
    onnxprobe.save(tmp_path / "x.onnx", {"x": x})
    tool("run", model, tmp_path / "x.onnx", "-o", tmp_path / "y.onnx", "--engine", engine, *PYTHON)
    result = onnxprobe.load(tmp_path / "y.onnx")["y"]
    assert (result.dtype, result.tobytes()) == (y.dtype, y.tobytes())
