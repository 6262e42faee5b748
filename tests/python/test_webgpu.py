"""The commands on ONNX Runtime's WebGPU provider. Run them through scripts/webgpu.sh."""

import sys

import numpy as np
import onnxruntime
import pytest

from texts import codes, snr, written

plugin = pytest.importorskip("onnxruntime_ep_webgpu")
ON_DEVICE = ["--python", sys.executable, "--provider", "webgpu"]
HEADER = '<ir_version: 9, opset_import: ["" : 17]>'
RANDOM = np.random.default_rng(0)
HEAD = RANDOM.standard_normal((8, 512)).astype("f2")
# Each is the shape of the input, the steps that make `b` of it, the node that goes wrong, and the weights.
FAULTS = {
    "a long product": (
        (8, 4096),
        "a = Sigmoid(x)  m = MatMul(a, w)  b = Mul(m, k)",
        "make_m",
        {"w": RANDOM.uniform(0, 2, (4096, 8)), "k": 2.0**-11},
    ),
    "a long mean": ((1, 8, 300, 300), "a = Sigmoid(x)  b = ReduceMean<axes = [2, 3], keepdims = 0>(a)", "make_b", {}),
}


@pytest.fixture(scope="module")
def on_device():
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if "WebGpu" in device.ep_name]

    def run(model, x):
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices(devices[:1], {})
        return onnxruntime.InferenceSession(model, options).run(None, {"x": x})[0]

    return run


@pytest.fixture(params=FAULTS)
def fault(request, tmp_path):
    shape, steps, culprit, weights = FAULTS[request.param]
    for name, dtype in ("float", "f4"), ("float16", "f2"):
        text = f"g ({name}{list(shape)} x) => ({name}[n,512] y) {{ {steps}  y = MatMul(b, head) }}"
        stored = {key: np.asarray(value, "f2").astype(dtype) for key, value in {**weights, "head": HEAD}.items()}
        written(tmp_path / f"{name}.onnx", text, HEADER, **stored)
    x = RANDOM.standard_normal(shape).astype("f2")
    np.savez(tmp_path / "call.inputs.npz", x=x)
    np.savez(tmp_path / "call.outputs.npz", y=on_cpu(tmp_path / "float.onnx", x))
    return tmp_path / "float.onnx", tmp_path / "float16.onnx", culprit, x


def on_cpu(model, x):
    return onnxruntime.InferenceSession(model).run(None, {"x": x.astype("f4")})[0]


def test_each_command_finds_what_the_device_gets_wrong(tool, fault, tmp_path):
    wide, half, culprit, _ = fault
    calls = ["--inputs", tmp_path / "call.inputs.npz"]
    checked = tool.json("check", half, tmp_path, "--ignore-dtype", *ON_DEVICE, status=1)
    assert (checked["engine"]["provider"], codes(checked)) == ("webgpu", ["engine-differs"])
    located = tool.json("locate", half, half, *calls, *ON_DEVICE, status=1)
    assert (located["culprit"]["name"], located["proven"]) == (culprit, True)
    assert tool.json("audit", half, *calls, *ON_DEVICE, status=1)["findings"][0]["place"] == culprit
    assert culprit in tool.json("precision", wide, half, *calls, "--min-snr", 40, *ON_DEVICE, status=1)["keep"]
    tool("check", wide, tmp_path, *ON_DEVICE)


def test_the_cpu_foresees_it(tool, fault, tmp_path):
    _, half, culprit, _ = fault
    [warning] = tool.json("check", half, tmp_path, "--ignore-dtype")["warnings"]
    assert (warning["code"], warning["place"]) == ("float16-sum", culprit)


@pytest.mark.parametrize("has_reference", [True, False])
def test_repair_computes_that_step_in_float32(tool, fault, on_device, tmp_path, has_reference):
    wide, half, culprit, x = fault
    fixed, other = tmp_path / "fixed.onnx", x[..., ::-1].copy()
    models = [wide, half] if has_reference else [half]
    report = tool.json("repair", *models, "--min-snr", 40, "-o", fixed, *ON_DEVICE)
    assert [(edit["kind"], edit["node"]) for edit in report["edits"]] == [("float32", culprit)]
    assert snr(on_cpu(wide, other), on_device(half, other)) < 35 < snr(on_cpu(wide, other), on_device(fixed, other))
    assert fixed.stat().st_size < 1.1 * half.stat().st_size


def test_a_plugin_can_be_named_by_its_library(tool, fault):
    _, half, culprit, _ = fault
    library = ["--provider-library", plugin.get_library_path()]
    assert tool.json("locate", half, half, *ON_DEVICE, *library, status=1)["culprit"]["name"] == culprit
    # The linked ONNX Runtime loads the plugin too, which refuses so old a version.
    assert "minimum required version" in tool("audit", half, "--provider", "webgpu", *library, status=2).stderr
    assert "--provider-library" in tool("audit", half, "--provider", "webgpu", status=2).stderr
