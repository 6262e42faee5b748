"""Recording PyTorch modules."""

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import onnxprobe
from trees import fingerprint


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Identity(), nn.ReLU(inplace=True))

    def forward(self, x, scale=1):
        return self.block(self.block(x) - 1) * scale


def test_arguments_are_a_tuple_a_dict_or_a_pair(tmp_path):
    model, x = Twice(), torch.ones(1)
    with onnxprobe.record(model, tmp_path) as written:
        model(x, 2), model(x=x, scale=2), model(x, scale=2)
    model(x)
    one = np.ones(1, "f4").view(onnxprobe.Tensor)
    expected = [(one, 2), {"x": one, "scale": 2}, ((one,), {"scale": 2})]
    assert fingerprint([onnxprobe.load(path) for path in written]) == fingerprint(expected)
    assert len(list(tmp_path.iterdir())) == 6


def test_inputs_and_activations_are_copied_before_they_are_overwritten(tmp_path):
    model = Twice()
    with onnxprobe.record(model, tmp_path, activations=True):
        model(torch.tensor([-1.0, 3.0]))
    assert onnxprobe.load(tmp_path / "call0.inputs.onnx")[0].tolist() == [-1, 3]
    assert onnxprobe.load(tmp_path / "call0.outputs.onnx").tolist() == [0, 2]
    assert [(name, x.tolist()) for name, x in onnxprobe.load(tmp_path / "call0.activations.onnx").items()] == [
        ("block.0", [-1, 3]),
        ("block.1", [0, 3]),
        ("block", [0, 3]),
        ("block.0#1", [-1, 2]),
        ("block.1#1", [0, 2]),
        ("block#1", [0, 2]),
    ]


def test_failed_calls_leave_nothing_and_later_recordings_overwrite_nothing(tmp_path):
    model = Twice()
    for _ in range(2):
        with onnxprobe.record(model, tmp_path, limit=1):
            with pytest.raises(TypeError):
                model("text")
            model(torch.ones(1)), model(torch.ones(1))
    assert sorted(file.name for file in tmp_path.glob("*inputs*")) == ["call0.inputs.onnx", "call1.inputs.onnx"]


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e8m0fnu", "uint16", "bool"])
def test_pytorch_dtypes_keep_their_values(tmp_path, name):
    tensor = torch.tensor([[1.0, 2.0], [4.0, 1.0]]).to(getattr(torch, name)).T
    onnxprobe.save(tmp_path / "t.onnx", [tensor, tensor[0, 0]])
    assert onnxprobe.load(tmp_path / "t.onnx")[0].astype("f4").tolist() == tensor.float().tolist()
    matrix, scalar = onnxprobe.load(tmp_path / "t.onnx", as_torch=True)
    assert (matrix.dtype, scalar.shape) == (tensor.dtype, ())
    assert matrix.float().tolist() == tensor.float().tolist()


def test_generation_is_recorded_with_its_cache_and_can_be_replayed(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=32, **sizes)).eval()
    with onnxprobe.record(model, tmp_path, activations=True) as written:
        model.generate(torch.tensor([[3, 4, 5]]), min_new_tokens=3, max_new_tokens=3)

    caches = [onnxprobe.load(path)["past_key_values"] for path in written]
    assert [[keys.shape[2] for keys in cache["key_cache"]] for cache in caches] == [[0, 0], [3, 3], [4, 4]]
    for path in written:
        outputs = onnxprobe.load(str(path).replace("inputs.onnx", "outputs.onnx"))
        assert (outputs.name, outputs["past_key_values"].name) == ("CausalLMOutputWithPast", "DynamicCache")
        replayed = model(**onnxprobe.load(path, as_torch=True)).logits.detach()
        np.testing.assert_allclose(replayed, outputs["logits"], atol=1e-6)
    names = list(onnxprobe.load(tmp_path / "call2.activations.onnx"))
    assert (names[0], names[-1]) == ("model.embed_tokens", "lm_head")


def test_an_encoder_decoder_cache_keeps_both_halves(tmp_path):
    halves = [transformers.DynamicCache() for _ in range(2)]
    for length, half in enumerate(halves, 1):
        half.update(torch.zeros(1, 1, length, 2), torch.ones(1, 1, length, 2), 0)
    onnxprobe.save(tmp_path / "t.onnx", transformers.EncoderDecoderCache(*halves))
    loaded = onnxprobe.load(tmp_path / "t.onnx")
    assert loaded.name == "EncoderDecoderCache"
    assert {name: half["value_cache"][0].sum() for name, half in loaded.items()} == {
        "self_attention_cache": 2,
        "cross_attention_cache": 4,
    }
