"""Ports in NumPy and in Eigen, held to PyTorch's operators and to its exports."""

import inspect
import subprocess

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from transformers import BertConfig, BertModel

import onnxprobe


@pytest.fixture
def layers():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.LayerNorm(16), torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 8)
    ).eval()


def port(layers, x, epsilon):
    weights = {name: value.numpy() for name, value in layers.state_dict().items()}
    taps = onnxprobe.Taps()
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)
    taps("product", x @ weights["1.weight"].T)
    x = np.tanh(x @ weights["1.weight"].T + weights["1.bias"])
    taps("hidden", x.T)
    taps("out", (x @ weights["3.weight"].T + weights["3.bias"]).ravel())
    return taps


def test_a_port_is_held_to_the_operators_that_pytorch_recorded(layers, tmp_path):
    x = torch.randn(1, 6, 16)
    with torch.no_grad(), onnxprobe.record(layers, tmp_path, activations="operators"):
        layers(x)
    right = onnxprobe.locate(tmp_path / "call0.activations.onnx", port(layers, x[0].numpy(), 1e-5))
    assert right, right
    assert [tap["status"] for tap in right.taps] == ["unmatched", "right", "right"]

    wrong = onnxprobe.locate(tmp_path / "call0.activations.onnx", port(layers, x[0].numpy(), 1e-3))
    lines, first = inspect.getsourcelines(port)
    line = first + next(i for i, text in enumerate(lines) if '"hidden"' in text)
    assert (wrong.verdict, wrong.tap["name"], wrong.tap["source"]) == ("different", "hidden", f"{__file__}:{line}")
    assert "aten.native_layer_norm.default" in [node["op"] for node in wrong.region]


def test_submodules_alone_are_refused(layers, tmp_path):
    x = torch.randn(6, 16)
    with torch.no_grad(), onnxprobe.record(layers, tmp_path, activations=True):
        layers(x)
    with pytest.raises(onnxprobe.Error, match='activations="operators"'):
        onnxprobe.locate(tmp_path / "call0.activations.onnx", port(layers, x.numpy(), 1e-5))


@pytest.mark.parametrize("memory", [0, 100, 1 << 20])
def test_taps_are_numbered_copies_within_any_budget(memory, tmp_path):
    taps, buffer = onnxprobe.Taps(memory), torch.zeros(3, 5)
    for step in range(8):
        buffer += 1
        taps("x", buffer.T if step % 2 else buffer.to(torch.bfloat16))
    taps("pair", {"key": np.zeros(0), "mask": None, "step": 3})
    taps.save(tmp_path / "taps.onnx")
    saved = onnxprobe.load(tmp_path / "taps.onnx")
    assert list(saved) == ["x", *(f"x#{n}" for n in range(1, 8)), "pair.key", "pair.step", "(sources)"]
    for step, array in enumerate(list(saved.values())[:8]):
        np.testing.assert_array_equal(array.astype(float), np.full((5, 3) if step % 2 else (3, 5), step + 1.0))
    with pytest.raises(TypeError, match="holds no tensor"):
        taps("nothing", None)


def test_the_example_traces_its_bug_to_its_line(tool, root, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 8000}
    model = BertModel(BertConfig(**sizes, attn_implementation="eager"), add_pooling_layer=False).eval()
    # Outputs as small as a trained model's make the epsilon count.
    model.encoder.layer[0].attention.output.LayerNorm.weight.data.uniform_(0.1, 0.5)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    ids = torch.ones(1, 6, dtype=torch.int64)
    inputs = {"input_ids": ids, "attention_mask": ids.clone(), "token_type_ids": ids * 0}
    (tmp_path / "onnx").mkdir()
    torch.onnx.export(model, (), tmp_path / "onnx" / "model.onnx", kwargs=inputs, dynamo=True, verbose=False)

    program = tool.path.parent / "examples" / "example_minilm_block"
    printed = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True).stdout
    source = (root / "examples" / "port" / "minilm_block.cpp").read_text().splitlines()
    line = 1 + source.index('    taps("ffn_norm", x);')
    assert "the first wrong tap is 'ffn_norm', at " in printed
    assert f"minilm_block.cpp:{line}\n" in printed
    assert "were 1e-05, not 1e-12" in printed
    assert "test cases: 2 | 1 passed | 1 failed" in printed
