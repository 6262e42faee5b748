"""What `shapes` prints goes to PyTorch's real exporters, and every recorded call must run on the result."""

from typing import NamedTuple

import onnx
import pytest
import torch
import transformers
from torch import nn

import onnxprobe

SIZES = {"vocab_size": 64, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


class Decoder(nn.Module):
    """Attends over a cache and the new tokens, under a mask that covers both."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(64, 8)

    def forward(self, ids, mask, past):
        x = self.embed(ids)
        key, value = torch.cat([past[0], x], 1), torch.cat([past[1], 2 * x], 1)
        return (x @ key.transpose(1, 2) + mask[:, None, :]).softmax(-1) @ value, (key, value)


def decoder_calls():
    for batch, tokens, cached in [(2, 3, 5), (3, 4, 7), (1, 6, 0), (1, 1, 6)]:
        past = (torch.rand(batch, cached, 8), torch.rand(batch, cached, 8))
        yield (torch.randint(64, (batch, tokens)),), {"mask": torch.rand(batch, cached + tokens), "past": past}


def bert_calls():
    for shape in [(2, 7), (3, 12), (1, 5)]:
        yield (), {"input_ids": torch.randint(64, shape), "attention_mask": torch.ones(shape, dtype=torch.int64)}


def recorded(model, calls, folder):
    calls = list(calls)
    with torch.no_grad(), onnxprobe.record(model.eval(), folder):
        for args, kwargs in calls:
            model(*args, **kwargs)
    return calls[0]


def emitted(tool, folder, form):
    names = {}
    exec(tool("shapes", folder, "--format", form).stdout, names)
    return names


@pytest.mark.parametrize("name", ["decoder", "bert"])
def test_dynamic_shapes_give_an_export_that_runs_every_call(tool, tmp_path, name):
    torch.manual_seed(0)
    if name == "bert":  # its positions are bounded, which a named Dim would have to know
        model, calls = transformers.BertModel(transformers.BertConfig(**SIZES, use_cache=False)), bert_calls()
    else:
        model, calls = Decoder(), decoder_calls()
    args, kwargs = recorded(model, calls, tmp_path)
    shapes = emitted(tool, tmp_path, "torch")["dynamic_shapes"]
    program = torch.export.export(model, args, kwargs, dynamic_shapes=shapes)
    torch.onnx.export(program, f=tmp_path / "model.onnx", dynamo=True, verbose=False)
    report = tool.json("check", tmp_path / "model.onnx", tmp_path, "--atol", "1e-4")
    assert len(report["calls"]) >= 3


def test_dynamic_axes_give_an_export_that_runs_every_call(tool, tmp_path):
    torch.manual_seed(0)
    model = Decoder()
    args, kwargs = recorded(model, decoder_calls(), tmp_path)
    names = emitted(tool, tmp_path, "dynamic-axes")
    options = {key: names[key] for key in ("input_names", "output_names", "dynamic_axes")}
    assert options["dynamic_axes"]["output_1.0"] == {0: "s0", 1: "s1+s2"}
    torch.onnx.export(model, args, tmp_path / "model.onnx", kwargs=kwargs, dynamo=False, **options)
    report = tool.json("check", tmp_path / "model.onnx", tmp_path, "--atol", "1e-4")
    assert [call["match"] for call in report["calls"]] == [True] * 4


class Pair(NamedTuple):
    left: torch.Tensor
    right: torch.Tensor


class Loose(nn.Module):
    def forward(self, first, *rest, scale=None, pair=None, **more):
        return sum(x.sum(0) for x in (first, *rest, scale, *more.values()) if x is not None) + (
            0 if pair is None else pair.left.sum(0) - pair.right.sum(0)
        )


LOOSE_CALLS = {
    "*args": lambda x, y: ((x, y, x + 1), {}),
    "**kwargs": lambda x, y: ((), {"extra": y, "first": x}),
    "named ones out of order": lambda x, y: ((x,), {"pair": Pair(y, y + 1), "scale": x + 1}),
    "all at once": lambda x, y: ((x, y), {"extra": y + 2, "pair": Pair(x + 1, y + 1)}),
}


@pytest.mark.parametrize("form", LOOSE_CALLS)
def test_dynamic_shapes_are_nested_as_the_signature_binds_them(tool, tmp_path, form):
    calls = [LOOSE_CALLS[form](torch.rand(rows, 3), torch.rand(other, 3)) for rows, other in [(2, 5), (4, 3), (6, 8)]]
    args, kwargs = recorded(Loose(), calls, tmp_path)
    shapes = emitted(tool, tmp_path, "torch")["dynamic_shapes"]
    exported = torch.export.export(Loose(), args, kwargs, dynamic_shapes=shapes).module()
    for args, kwargs in calls:
        torch.testing.assert_close(exported(*args, **kwargs), Loose()(*args, **kwargs))


def test_a_named_tuple_is_replayed_in_its_class(tmp_path):
    recorded(Loose(), [LOOSE_CALLS["all at once"](torch.rand(2, 3), torch.rand(2, 3))], tmp_path)
    assert type(onnxprobe.load(tmp_path / "call0.inputs.onnx")[1]["pair"]) is tuple
    assert type(onnxprobe.load(tmp_path / "call0.inputs.onnx", as_torch=True)[1]["pair"]) is Pair


def test_a_plain_llama_call_is_exported(tool, tmp_path):
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES))
    calls = [((), {**kwargs, "use_cache": False, "return_dict": True}) for _, kwargs in bert_calls()]
    args, kwargs = recorded(model, calls, tmp_path)
    shapes = emitted(tool, tmp_path, "torch")["dynamic_shapes"]
    program = torch.export.export(model, args, kwargs, dynamic_shapes=shapes)
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    assert tool.json("check", tmp_path / "model.onnx", tmp_path, "--auto")["match"]


DAMAGED = ["", "[]", '{"parameters": [1]}', '{"parameters": [], "named_tuples": [{"path": [{}]}]}']


@pytest.mark.parametrize("text", DAMAGED)
def test_a_damaged_signature_is_named(tool, tmp_path, text):
    recorded(Loose(), [((torch.rand(2, 3),), {})], tmp_path)
    file = onnx.load(tmp_path / "call0.inputs.onnx")
    onnx.helper.set_model_props(file, {"onnxprobe.version": "1", "onnxprobe.signature": text})
    onnx.save(file, tmp_path / "call0.inputs.onnx")
    assert "onnxprobe.signature" in tool("shapes", tmp_path, "--format", "torch", status=2).stderr
