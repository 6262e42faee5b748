"""`onnxprobe precision` on real models, confirmed by quantising them again.

SmolLM2-135M under dynamic quantisation: the five nodes that it keeps, beside five chosen from knowledge of the
architecture, and five at random. MiniLM under static quantisation: a good and a poor calibration, beside ONNX
Runtime's qdq_loss_debug.
"""

import json
import logging
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization import qdq_loss_debug
from scipy.special import log_softmax

from faults.cache import cache_folder, download
from faults.tool import TOOL

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Written for this benchmark. The nodes are chosen on the first text, and also judged on the second.
TEXTS = [
    "The lighthouse stood on a rock two miles from the harbour, and for most of the winter no boat could land there. "
    "Its keeper wound the clockwork every four hours, trimmed the wick, and wrote the weather in a green book. In the "
    "spring of the third year a storm broke the lantern's glass, and he kept the flame alive behind a screen of wet "
    "canvas until morning. Nobody on shore noticed anything unusual, which he took as the highest praise. Years later "
    "the light was made automatic, and the green books went to a museum, where students now use them to learn how the "
    "climate of the coast has changed. They find that the first frost comes about twelve days later than it did, and "
    "that the gales are no more frequent, although they blow more often from the south-west than they used to.",
    "To make bread you need flour, water, salt and a little yeast. Mix them until no dry flour is left, then let the "
    "dough rest for half an hour, so that it can take up the water. Fold it a few times, cover the bowl, and leave it "
    "in a cool place overnight. The slow rise matters more than any kneading: it gives the yeast time to make the "
    "acids that flavour the loaf. In the morning, shape the dough without pressing out the gas, and heat the oven as "
    "far as it will go. A covered iron pot traps the steam, which keeps the crust soft while the loaf expands. After "
    "twenty minutes take off the lid, and bake until the colour is darker than seems wise. Wait an hour before you "
    "cut it.",
]
Feeds = dict[str, NDArray[Any]]


def precision(*arguments: object) -> tuple[dict[str, Any], float]:
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in (TOOL, "precision", *arguments, "--json")], capture_output=True)
    return json.loads(done.stdout), time.perf_counter() - start


def exported_language_model() -> Path:
    file = cache_folder() / "exports" / "smollm2" / "float32.onnx"
    if not file.exists():
        import torch
        import transformers

        class Logits(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = transformers.AutoModelForCausalLM.from_pretrained(
                    LANGUAGE_MODEL, dtype=torch.float32, attn_implementation="eager"
                )

            def forward(self, input_ids: Any) -> Any:
                return self.model(input_ids, torch.ones_like(input_ids), use_cache=False).logits

        file.parent.mkdir(parents=True, exist_ok=True)
        names = {"input_names": ["input_ids"], "output_names": ["logits"], "dynamic_axes": {"input_ids": {1: "seq"}}}
        torch.onnx.export(Logits().eval(), (torch.arange(8)[None],), file, dynamo=False, opset_version=18, **names)
    return file


def log_probabilities(model: Path, calls: list[Feeds]) -> list[NDArray[Any]]:
    session = ort.InferenceSession(model)
    return [log_softmax(session.run(None, feeds)[0].astype(np.float64), axis=-1) for feeds in calls]


def language_model(folder: Path) -> None:
    import transformers

    model, int8 = exported_language_model(), folder / "int8.onnx"
    tokenizer = transformers.AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    calls = [{"input_ids": np.array([tokenizer(text).input_ids[:162]])} for text in TEXTS]
    expected = log_probabilities(model, calls)

    def report(title: str, kept: list[str]) -> None:
        quantization.quantize_dynamic(model, int8, op_types_to_quantize=["MatMul"], nodes_to_exclude=kept)
        pairs = zip(expected, log_probabilities(int8, calls), strict=True)
        print(
            f"{title}: KL",
            *(f"{(np.exp(left) * (left - right)).sum(-1).mean():.3f}" for left, right in pairs),
            flush=True,
        )

    print("SmolLM2, on texts of", *(feeds["input_ids"].size for feeds in calls), "tokens")
    report("none kept", [])
    np.savez(folder / "text.npz", allow_pickle=False, **calls[0])
    result, seconds = precision(model, int8, "--inputs", folder / "text.npz", "--keep", 5)
    predicted = result["restored_leaves"][0]["kl"]
    print(f"precision took {seconds:.0f} s, keeps {result['keep']}, and predicts KL {predicted:.3f}")
    report("its five", result["keep"])
    known = [f"/model/model/layers.{layer}/mlp/down_proj/MatMul" for layer in (1, 2, 11, 28, 29)]
    report("five known from the architecture", known)
    report("five at random", random.Random(0).sample(sorted(unit["name"] for unit in result["units"]), 5))


def encoder(folder: Path) -> None:
    import transformers

    model = folder / "minilm.onnx"
    onnx.save(onnx.load(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")), model)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def reader(texts: list[str]) -> Any:
        calls = [dict(tokenizer([text], return_tensors="np", return_token_type_ids=True)) for text in texts]
        remaining = iter(calls)
        return type("Reader", (SimpleNamespace,), {"__iter__": lambda _: iter(calls)})(
            get_next=lambda: next(remaining, None)
        )

    def activations(file: Path) -> Any:
        qdq_loss_debug.modify_model_output_intermediate_tensors(file, folder / "exposed.onnx")
        return qdq_loss_debug.collect_activations(str(folder / "exposed.onnx"), reader(TEXTS[:1]))

    np.savez(folder / "sentence.npz", allow_pickle=False, **reader(TEXTS[:1]).get_next())
    exact = activations(model)
    for title, texts in {"good calibration": TEXTS[1].split(". "), "poor calibration": [""]}.items():
        int8 = folder / "static.onnx"
        options = {
            "op_types_to_quantize": ["MatMul"],
            "activation_type": quantization.QuantType.QUInt8,
            "weight_type": quantization.QuantType.QUInt8,
        }
        quantization.quantize_static(model, int8, reader(texts), **options)
        result, seconds = precision(model, int8, "--inputs", folder / "sentence.npz")
        errors = qdq_loss_debug.compute_activation_error(
            qdq_loss_debug.create_activation_matching(activations(int8), exact)
        )
        clipping = sum((unit["saturation"] or 0) > 0.01 for unit in result["units"])
        print(
            f"MiniLM, {title}: output SNR {result['leaves'][0]['snr_db']:.1f} dB;",
            f"{clipping} of {len(result['units'])} units clip over 1%;",
            f"median unit {np.median([unit['snr_db'] for unit in result['units']]):.1f} dB;",
            f"warnings {[warning['code'] for warning in result['warnings']]}; {seconds:.0f} s.",
            f"qdq_loss_debug's median quantiser: {np.median([error['qdq_err'] for error in errors.values()]):.1f} dB",
            flush=True,
        )


def main() -> None:
    logging.disable(logging.WARNING)
    for study in (language_model, encoder):
        if len(sys.argv) == 1 or study.__name__ in sys.argv:
            with tempfile.TemporaryDirectory() as folder:
                study(Path(folder))


if __name__ == "__main__":
    main()
