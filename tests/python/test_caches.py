"""generate() on tiny models of each kind of cache. scripts/test-versions.sh runs it on other versions too."""

import warnings

import numpy as np
import onnx
import pytest
import torch
import transformers
from transformers.modeling_outputs import CausalLMOutputWithPast

import onnxprobe

SIZES = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.5, **SIZES}
WINDOW = {"sliding_window": 3, "head_dim": 8, **HEADS}
T5 = {"vocab_size": 32, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2}
MODELS = {
    "LlamaForCausalLM": HEADS,
    "MistralForCausalLM": WINDOW,
    "Gemma2ForCausalLM": WINDOW,
    "MambaForCausalLM": {"state_size": 4, **SIZES},
    "Lfm2ForCausalLM": {"layer_types": ["conv", "full_attention"], **HEADS},
    "T5ForConditionalGeneration": {"decoder_start_token_id": 0, **T5},
}
# The newest transformers has renamed the argument and the field.
CACHE = "cache" if "cache" in CausalLMOutputWithPast.__annotations__ else "past_key_values"
HAS_LAYERS = hasattr(transformers.cache_utils, "DynamicLayer")
# In the newest versions, these keep their states in a DynamicCache with layers of another class.
HYBRID = ["MambaForCausalLM", "Lfm2ForCausalLM"] if hasattr(transformers.cache_utils, "LinearAttentionLayer") else []


def generated(name, folder, **options):
    """The model, and the files of its calls. The recorder must neither warn nor change the tokens."""
    if not hasattr(transformers, name):
        pytest.skip(f"transformers {transformers.__version__} has no {name}")
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**MODELS[name])).eval()
    prompt = torch.tensor([[3, 4, 5, 6, 7]])
    options = {"min_new_tokens": 4, "max_new_tokens": 4, "do_sample": False, **options}
    unwatched = model.generate(prompt, **options)
    with warnings.catch_warnings(), onnxprobe.record(model, folder) as written:
        warnings.filterwarnings("error", "onnxprobe")
        assert torch.equal(model.generate(prompt, **options), unwatched)
    assert len(written) == 4
    return model, written


@pytest.mark.parametrize("name", HYBRID)
def test_a_hybrid_cache_is_refused_by_name_and_not_half_saved(tmp_path, name):
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**MODELS[name])).eval()
    with pytest.warns(match="does not know the LinearAttentionLayer"), onnxprobe.record(model, tmp_path):
        model.generate(torch.tensor([[3, 4, 5]]), max_new_tokens=2)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", [name for name in MODELS if name not in HYBRID])
def test_every_step_is_recorded_and_gives_the_same_logits_again(tmp_path, name):
    model, written = generated(name, tmp_path)
    for path in written:
        expected = onnxprobe.load(str(path).replace("inputs.onnx", "outputs.onnx"))["logits"]
        with torch.no_grad():
            np.testing.assert_array_equal(model(**onnxprobe.load(path, as_torch=True)).logits, expected)


@pytest.mark.skipif(not HAS_LAYERS, reason="older versions keep every token")
def test_a_window_survives_saving_what_was_loaded(tmp_path):
    _, written = generated("MistralForCausalLM", tmp_path)
    onnxprobe.save(tmp_path / "again.onnx", onnxprobe.load(written[2]))
    layer = onnxprobe.load(tmp_path / "again.onnx", as_torch=True)[CACHE].layers[0]
    assert (layer.sliding_window, layer.cumulative_length, layer.keys.shape[2]) == (3, 6, 2)


@pytest.mark.skipif(not HAS_LAYERS, reason="older versions keep every token")
def test_a_window_that_release_1_0_did_not_record_is_refused(tmp_path):
    _, written = generated("Gemma2ForCausalLM", tmp_path)
    if "cache_position" not in onnxprobe.load(written[2]):
        pytest.skip("this transformers passes no cache_position, which is what shows the dropped tokens")
    file = onnx.load(written[2])
    kept = [entry for entry in file.metadata_props if not entry.key.startswith(("onnxprobe.facts", "onnxprobe.sign"))]
    onnx.helper.set_model_props(file, {entry.key: entry.value for entry in kept})
    onnx.save(file, written[2])
    with pytest.raises(ValueError, match=r"call2\.inputs\.onnx.*holds 2 of 6 tokens, so it has a sliding window"):
        onnxprobe.load(written[2], as_torch=True)


@pytest.mark.skipif(not HAS_LAYERS, reason="older versions restore it")
def test_a_cache_that_is_not_restored_says_so_when_it_is_used(tmp_path):
    model, written = generated("LlamaForCausalLM", tmp_path, cache_implementation="static")
    with pytest.raises(AttributeError, match="only the fields of a StaticCache, which onnxprobe does not restore"):
        model(**onnxprobe.load(written[1], as_torch=True))


def test_outputs_stay_objects(tmp_path):
    generated("T5ForConditionalGeneration", tmp_path)
    outputs = onnxprobe.load(tmp_path / "call1.outputs.onnx", as_torch=True)
    assert (outputs.name, outputs[CACHE].name) == ("Seq2SeqLMOutput", "EncoderDecoderCache")
