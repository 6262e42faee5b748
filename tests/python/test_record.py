"""Recording PyTorch modules."""

import warnings

import numpy as np
import onnx
import pytest
import torch
import transformers
from torch import nn

import onnxprobe
from test_caches import CACHE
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

    caches = [onnxprobe.load(path)[CACHE] for path in written]
    assert [[keys.shape[2] for keys in cache["key_cache"]] for cache in caches] == [[0, 0], [3, 3], [4, 4]]
    for path in written:
        outputs = onnxprobe.load(str(path).replace("inputs.onnx", "outputs.onnx"))
        assert (outputs.name, outputs[CACHE].name) == ("CausalLMOutputWithPast", "DynamicCache")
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


def training_names(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}.get("onnxprobe.training")


def test_training_submodules_are_named_before_the_model_runs_and_in_the_metadata(tmp_path):
    model = Twice()
    model.others = nn.ModuleDict(
        {
            "dropout": nn.Dropout2d(0.1),
            "no_dropout": nn.Dropout(0),
            "frozen": nn.Dropout().eval(),
            "batch": nn.BatchNorm1d(2),
            "no_statistics": nn.BatchNorm1d(2, track_running_stats=False),
            "instance": nn.InstanceNorm1d(2, track_running_stats=True),
            "plain_instance": nn.InstanceNorm1d(2),
            "lstm": nn.LSTM(2, 2, 2, dropout=0.1),
            "plain_lstm": nn.LSTM(2, 2, 2),
            "attention": nn.MultiheadAttention(2, 1, dropout=0.1),
            "plain_attention": nn.MultiheadAttention(2, 1),
        }
    )
    warnings_so_far = []
    model.block.register_forward_pre_hook(lambda *_: warnings_so_far.append(len(caught)))
    with (
        pytest.warns(match=r"others\.dropout, .* and 2 more.*\.eval\(\)") as caught,
        onnxprobe.record(model, tmp_path) as written,
    ):
        model(torch.ones(1)), model(torch.ones(1)), model.eval()(torch.ones(1))
    assert (set(warnings_so_far), caught[0].filename) == ({1}, __file__)
    names = "others.dropout\nothers.batch\nothers.instance\nothers.lstm\nothers.attention"
    assert [training_names(path) for path in written] == [names, names, None]


def test_the_root_module_can_be_the_one_that_trains(tmp_path):
    model = nn.Dropout()
    with pytest.warns(match="the model itself"), onnxprobe.record(model, tmp_path) as written:
        model(torch.ones(1))
    assert training_names(written[0]) == "(the model itself)"


@pytest.mark.parametrize("option", [{"activations": "operator"}, {"memory": -1}, {"memory": "2G"}])
def test_a_bad_option_is_refused_by_name(tmp_path, option):
    with (
        pytest.raises(ValueError, match=f"{next(iter(option))} must be"),
        onnxprobe.record(Twice(), tmp_path, **option),
    ):
        pass


def test_a_call_that_cannot_be_saved_warns_and_the_program_goes_on(tmp_path):
    model = nn.Identity()
    with warnings.catch_warnings(record=True) as caught, onnxprobe.record(model, tmp_path, activations=True) as written:
        warnings.simplefilter("always")
        assert model(print) is print  # refused on entry
        assert model({0.5: 1}) == {0.5: 1}  # refused while writing
        assert list(tmp_path.iterdir()) == []
        model(1)
    assert ["not recorded" in str(warning.message) for warning in caught] == [True, True]
    assert [path.name for path in written] == ["call0.inputs.onnx"]


def test_an_activation_that_cannot_be_saved_is_none_with_a_warning(tmp_path):
    model = nn.Sequential(nn.Identity())
    model[0].forward = lambda x: (x, print)
    model.forward = lambda x: model[0](x)[0]
    with pytest.warns(match=r"cannot save 0\.1"), onnxprobe.record(model, tmp_path, activations=True):
        model(5)
    assert onnxprobe.load(tmp_path / "call0.activations.onnx") == {"0": (5, None)}
