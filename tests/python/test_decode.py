"""`onnxprobe.decode` against transformers' own `generate()`, on tiny models."""

import copy

import pytest
import torch
import transformers

import onnxprobe
from test_caches import MODELS

PROMPT = torch.tensor([[3, 4, 5, 6, 7]])


class Letters:
    """A tokenizer for which "a" is 0."""

    def encode(self, text):
        return [ord(letter) - ord("a") for letter in text]

    def decode(self, tokens):
        return "".join(chr(token + ord("a")) for token in tokens)


class Part(torch.nn.Module):
    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs):
        return self.call(self.model, *inputs)


def tiny(name, **settings):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    config = kind.config_class(**MODELS[name], **settings, eos_token_id=None, attn_implementation="eager")
    return kind(config).eval()


def exported(model, call, inputs, output, file):
    axes = {name: {0: "batch", 1: f"{name}_length"} for name in [*inputs, output]}
    names = {"input_names": list(inputs), "output_names": [output], "dynamic_axes": axes}
    torch.onnx.export(Part(model, call).eval(), tuple(inputs.values()), file, dynamo=False, **names)
    return file


def causal(ids):
    """A mask of four axes, with which transformers makes none of its own."""
    places = torch.arange(ids.shape[1])
    return (-1e9 * (places[None] > places[:, None]))[None, None]


def exported_llama(model, file):
    def call(llama, ids):
        return llama(ids, attention_mask=causal(ids), use_cache=False).logits

    return exported(model, call, {"input_ids": PROMPT}, "logits", file)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    model = tiny("LlamaForCausalLM")
    return model, exported_llama(model, tmp_path_factory.mktemp("llama") / "model.onnx")


def new_tokens(model, steps, prompt=PROMPT, **options):
    return model.generate(prompt, max_new_tokens=steps, **options)[0, -steps:].tolist()


def test_a_module_and_a_tokenizer_give_the_text_of_generate(llama):
    model, file = llama
    result = onnxprobe.decode(model, file, ["defgh", "b"], tokenizer=Letters(), steps=6)
    assert result and result.first_different_token is None, result
    texts = [Letters().decode(new_tokens(model, 6, prompt)) for prompt in (PROMPT, torch.tensor([[1]]))]
    assert [sequence["candidate_text"] for sequence in result.sequences] == texts
    assert repr(texts[0]) in str(result) and texts[0] in result.html


def test_a_wrong_export_has_the_text_of_the_module_that_it_came_from(llama, tmp_path):
    model, file = llama
    other = copy.deepcopy(model)
    other.model.layers[1].mlp.up_proj.weight.data *= 0.5
    wrong = exported_llama(other, tmp_path / "wrong.onnx")
    expected, actual = new_tokens(model, 12), new_tokens(other, 12)
    first = [one == two for one, two in zip(expected, actual, strict=True)].index(False)
    for reference in (model, file):
        result = onnxprobe.decode(reference, wrong, PROMPT, steps=12)
        assert (result.verdict, result.first_different_token) == ("different", first)
        assert (result.sequences[0]["reference"], result.sequences[0]["candidate"]) == (expected, actual)
        assert "layers.1/mlp/up_proj" in result.culprit["name"]


@pytest.mark.parametrize("options", [{"do_sample": True}, {"repetition_penalty": 5.0}, {"use_cache": False}])
def test_a_plain_recording_does_however_generate_chose_its_tokens(llama, tmp_path, options):
    model, file = llama
    with onnxprobe.record(model, tmp_path):
        tokens = new_tokens(model, 8, **options)
    result = onnxprobe.decode(tmp_path, file)
    assert result, result
    # No call holds the last token.
    assert [sequence["candidate"][:-1] for sequence in result.sequences] == [tokens[:-1]]


def test_a_beam_search_is_refused(llama, tmp_path):
    model, file = llama
    with onnxprobe.record(model, tmp_path):
        new_tokens(model, 8, num_beams=3)
    with pytest.raises(onnxprobe.Error, match="num_beams=1"):
        onnxprobe.decode(tmp_path, file)


def test_a_text_needs_a_tokenizer_and_a_module_a_prompt(llama):
    with pytest.raises(TypeError, match="needs a tokenizer"):
        onnxprobe.decode(*llama, "no such file")
    with pytest.raises(TypeError, match="needs a prompt"):
        onnxprobe.decode(*llama)


def test_the_encoder_is_recorded_beside_generate_and_blamed_for_its_fault(tmp_path):
    model = tiny("T5ForConditionalGeneration")

    def encoder_of(t5, name):
        def call(whole, ids):
            return whole.encoder(ids, attention_mask=0 * causal(ids)).last_hidden_state

        return exported(t5, call, {"input_ids": PROMPT}, "last_hidden_state", tmp_path / name)

    def decoder_call(t5, ids, states):
        masks = {"decoder_attention_mask": causal(ids), "attention_mask": 0 * states[:, None, None, :, 0]}
        return t5(decoder_input_ids=ids, encoder_outputs=(states,), use_cache=False, **masks).logits

    inputs = {"input_ids": PROMPT[:, :3], "encoder_hidden_states": torch.ones(1, 5, 16)}
    decoder = exported(model, decoder_call, inputs, "logits", tmp_path / "decoder.onnx")
    with onnxprobe.record(model, tmp_path / "calls"):
        tokens = [new_tokens(model, 4, prompt) for prompt in (PROMPT, PROMPT.flip(1) + 9)]
    assert len(list((tmp_path / "calls" / "encoder").glob("*.inputs.onnx"))) == 2
    result = onnxprobe.decode(tmp_path / "calls", decoder, encoder=encoder_of(model, "encoder.onnx"))
    assert result, result
    assert [sequence["candidate"] for sequence in result.sequences] == tokens

    other = copy.deepcopy(model)
    other.encoder.block[1].layer[1].DenseReluDense.wo.weight.data *= 2
    result = onnxprobe.decode(model, decoder, PROMPT, steps=4, encoder=encoder_of(other, "wrong.onnx"))
    assert result.wrong["model"].endswith("wrong.onnx")
    assert "block.1/layer.1/DenseReluDense/wo" in result.culprit["name"]
