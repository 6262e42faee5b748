"""`check --auto` and `locate` against PyTorch, on real exports and on ONNX Runtime's quantised formats."""

import inspect
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import onnxprobe


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.last = (torch.nn.Linear(32, 32) for _ in range(3))
        self.drop = torch.nn.Dropout(0.5)

    def forward(self, x):
        x = torch.relu(self.first(x))
        x = x * torch.sigmoid(self.second(self.drop(x)))
        return self.last(x)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """A folder with an export, and one call that is recorded operator by operator."""
    folder = tmp_path_factory.mktemp("net")
    torch.manual_seed(0)
    model, x = Net().eval(), torch.randn(2, 24, 32)
    with torch.no_grad(), onnxprobe.record(model, folder, activations="operators"):
        model(x=x)
    torch.onnx.export(model, (x,), folder / "model.onnx", input_names=["x"], external_data=False, verbose=False)
    return folder


def with_tanh(source, target):
    model = onnx.load(source)
    next(node for node in model.graph.node if node.op_type == "Sigmoid").op_type = "Tanh"
    onnx.save(model, target)
    return target


def line_of(text):
    lines, first = inspect.getsourcelines(Net.forward)
    return f"{__file__}:{first + next(i for i, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize("reference", ["call0.activations.onnx", "model.onnx"])
def test_a_fault_is_traced_to_its_line_of_source(tool, net, tmp_path, reference):
    bad = with_tanh(net / "model.onnx", tmp_path / "bad.onnx")
    report = tool.json("locate", net / reference, bad, "--inputs", net / "call0.inputs.onnx", "--auto", status=1)
    assert (report["culprit"]["op"], report["proven"], report["source"]) == ("Tanh", True, line_of("sigmoid"))


def test_a_step_of_pytorch_that_the_model_lacks_is_named(tool, net, tmp_path):
    model = onnx.load(net / "model.onnx")
    relu = next(node for node in model.graph.node if node.op_type == "Relu")
    model.graph.node.remove(relu)
    for node in model.graph.node:
        node.input[:] = [relu.input[0] if name == relu.output[0] else name for name in node.input]
    onnx.save(model, tmp_path / "bad.onnx")
    report = tool.json("locate", net / "call0.activations.onnx", tmp_path / "bad.onnx", "--inputs", net, status=1)
    assert "no counterpart in the candidate: aten.relu" in report["causes"][0]
    assert (report["proven"], report["source"], len(report["faults"])) == (False, line_of("relu"), 1)


def test_a_module_that_trains_while_it_is_recorded_is_the_finding(tool, net, tmp_path):
    torch.manual_seed(0)
    model = Net()
    with pytest.warns(UserWarning, match="drop"), torch.no_grad(), onnxprobe.record(model, tmp_path):
        model(x=torch.randn(2, 24, 32))
    findings = tool.json("check", net / "model.onnx", tmp_path, "--auto", status=1)["findings"]
    assert [(finding["code"], finding["place"]) for finding in findings] == [("training-mode", "drop")]


@pytest.mark.parametrize(
    "module",
    [
        lambda: torch.nn.Linear(4096, 64),
        lambda: torch.nn.Sequential(torch.nn.Linear(4096, 8), torch.nn.Softmax(-1)),
        lambda: torch.nn.Sequential(torch.nn.LayerNorm(4096), torch.nn.GELU()),
        lambda: torch.nn.Sequential(torch.nn.Threshold(10, -9), torch.nn.Linear(4096, 4), torch.nn.Sigmoid()),
    ],
    ids=["long sum", "softmax", "gelu", "saturated sigmoid"],
)
def test_short_models_with_hard_rounding_pass_by_their_floors(tool, tmp_path, module):
    torch.manual_seed(0)
    model, x = module().eval(), torch.randn(16, 4096)
    with torch.no_grad(), onnxprobe.record(model, tmp_path):
        model(x)
    torch.onnx.export(model, (x,), tmp_path / "model.onnx", verbose=False)
    assert tool.json("check", tmp_path / "model.onnx", tmp_path, "--auto")["match"]


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, net):
        self.calls = iter([{"x": np.asarray(onnxprobe.load(net / "call0.inputs.onnx")["x"])}])

    def get_next(self):
        return next(self.calls, None)


def quantize(form, net, target):
    model = onnx.load(net / "model.onnx")
    del model.graph.value_info[:]
    if form == "dynamic":
        quantization.quantize_dynamic(model, target)
    elif form == "4 bits":
        quantizer = MatMulNBitsQuantizer(model, block_size=16)
        quantizer.process()
        onnx.save(quantizer.model.model, target)
    else:
        options = {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(model, target, Calibration(net), **options)


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator", "4 bits"])
def test_a_quantised_model_drifts_until_a_weight_s_scale_is_wrong(tool, net, tmp_path, form):
    quantize(form, net, tmp_path / "small.onnx")
    words = ["locate", net / "model.onnx", tmp_path / "small.onnx", "--inputs", net]
    assert tool.json(*words, status=1)["fault"] == "drift"

    weight = [node for node in onnx.load(net / "model.onnx").graph.node if node.op_type == "MatMul"][1].input[1]
    model = onnx.load(tmp_path / "small.onnx")
    scale = next(item for item in model.graph.initializer if item.name.startswith(weight + "_scale"))
    scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * np.float32(2), scale.name))
    onnx.save(model, tmp_path / "small.onnx")
    report = tool.json(*words, status=1)
    reader = next(node for node in model.graph.node if scale.name in node.input)
    assert (report["fault"], len(report["faults"])) == ("jump", 1)
    assert reader.name in [node["name"] for node in report["region"]]
    assert scale.name in report["causes"][0] or "scale" in report["causes"][0]


def test_the_table_of_attribute_defaults_is_that_of_onnx(root):
    assert subprocess.run([sys.executable, root / "scripts/attribute_defaults.py", "--check"]).returncode == 0
