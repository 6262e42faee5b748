"""What `check`, `locate` and `verify` say of faults that need real weights or PyTorch."""

import copy
import os
import shlex
import subprocess

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper

import onnxprobe


def exported(module, example, file):
    torch.onnx.export(module.eval(), (example,), file, dynamo=False, input_names=["x"], output_names=["y"])
    return file


def test_a_wrongly_folded_normalisation_is_named_with_its_factors(tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4, eps=1e-5), torch.nn.Tanh())
    module[1].running_var.uniform_(0.01, 0.1)
    x = torch.randn(1, 3, 8, 8) / 4
    torch.onnx.export(module.eval(), (x,), tmp_path / "good.onnx", dynamo=False, do_constant_folding=False)
    module[1].eps = 1e-2
    result = onnxprobe.locate(tmp_path / "good.onnx", exported(module, x, tmp_path / "bad.onnx"), inputs=x)
    assert result.culprit["op"] == "Conv"
    assert "wrongly folded" in result.causes[0]


class Rotating(torch.nn.Module):
    def forward(self, x):
        angles = torch.arange(x.shape[2])[:, None] * 100000.0 ** -(torch.arange(0, 16, 2) / 16)
        first, second = x.chunk(2, -1)
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def fused_rotation(base):
    angles = np.arange(64)[:, None] * base ** -(np.arange(0, 16, 2) / 16)
    tables = {"cos": np.cos(angles).astype("f"), "sin": np.sin(angles).astype("f"), "start": np.array([0])}
    node = helper.make_node("RotaryEmbedding", ["x", "start", "cos", "sin"], ["y"], domain="com.microsoft")
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 2, 12, 16]) for name in "xy")
    graph = helper.make_graph([node], "g", [x], [y], [numpy_helper.from_array(v, k) for k, v in tables.items()])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def test_the_tables_of_another_rotary_base_are_named():
    x = torch.randn(1, 2, 12, 16, generator=torch.Generator().manual_seed(0))
    assert onnxprobe.verify(Rotating(), fused_rotation(100000.0), [x])
    result = onnxprobe.verify(Rotating(), fused_rotation(10000.0), [x])
    assert result.culprit["op"] == "RotaryEmbedding"
    assert "rotary base 1e+04; with 1e+05" in result.located.causes[0]


class Counting(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return x * self.calls


def test_verify_names_a_buffer_that_calls_change(tmp_path):
    module, x = Counting(), torch.ones(3)
    result = onnxprobe.verify(module, exported(module, x, tmp_path / "model.onnx"), [x, x])
    assert [(finding["code"], finding["place"]) for finding in result.findings] == [("module-state", "calls")]
    assert result.verdict == "different"


class Branching(torch.nn.Module):
    def forward(self, x):
        return x.sin() if x.sum() > 0 else x.cos()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_verify_shows_a_branch_that_tracing_fixed(tmp_path):
    x = torch.ones(3)
    result = onnxprobe.verify(Branching(), exported(Branching(), x, tmp_path / "model.onnx"), [x, -x])
    assert [finding["code"] for finding in result.findings] == ["traced-branch"]
    assert "aten.cos" in result.findings[0]["message"]


def test_a_recording_of_operators_leaves_out_large_weights_and_still_locates(tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(4200, 4200), torch.nn.LeakyReLU(0.1), torch.nn.Linear(4200, 4))
    x = torch.randn(2, 4200)
    with torch.no_grad(), onnxprobe.record(module.eval(), tmp_path / "calls", activations="operators", memory=2**29):
        module(x)
    assert sum(file.stat().st_size for file in (tmp_path / "calls").iterdir()) < 4200 * 4200 * 4 / 5
    module[1].negative_slope = 0.2
    model, calls = exported(module, x, tmp_path / "model.onnx"), tmp_path / "calls"
    result = onnxprobe.locate(calls / "call0.activations.onnx", model, inputs=calls / "call0.inputs.onnx")
    assert (result.culprit["op"], result.proven) == ("LeakyRelu", True)


def test_check_describes_the_pattern_and_gives_a_command_that_names_the_node(tmp_path):
    torch.manual_seed(0)
    module, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)), torch.randn(4, 8)
    with torch.no_grad(), onnxprobe.record(module.eval(), tmp_path / "my calls", activations="operators"):
        module(x)
    module[1].eps = 1e-3
    lead = onnxprobe.check(exported(module, x, tmp_path / "model.onnx"), tmp_path / "my calls").lead
    assert "slightly off everywhere" in lead["pattern"]
    words = [os.environ["ONNXPROBE_TOOL"], *shlex.split(lead["command"])[1:]]
    assert "LayerNormalization" in subprocess.run(words, capture_output=True, text=True).stdout.splitlines()[0]


class Decoding(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Embedding(9, 8), torch.nn.LeakyReLU(0.1))
        self.head = torch.nn.Linear(8, 9, bias=False)
        self.first = -1

    def forward(self, x):
        return {"logits": self.head(self.layers(x)[:, self.first :])}


def test_a_head_that_computes_every_position_is_not_blamed_along_with_a_fault(tmp_path):
    torch.manual_seed(0)
    module, ids = Decoding().eval(), torch.tensor([[1, 5, 2, 7]])
    faulty = copy.deepcopy(module)
    faulty.first, faulty.layers[1].negative_slope = 0, 0.3
    torch.onnx.export(faulty, (ids,), tmp_path / "model.onnx", dynamo=False, input_names=["x"], output_names=["logits"])
    result = onnxprobe.verify(module, tmp_path / "model.onnx", [ids])
    assert [fault["culprit"]["op"] for fault in result.located.faults] == ["LeakyRelu"]
