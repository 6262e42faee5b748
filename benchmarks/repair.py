"""`onnxprobe repair` on real models. Bare ONNX Runtime judges each file, on inputs that the tool never saw.

Times are wall time, beside that of the command which diagnoses the same models.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

import precision
import zoo
from faults import inject, settings, webgpu
from faults.pretrained import Pretrained
from faults.tool import TOOL
from faults.variants import scratch_file


def timed(*words: object, limit: float | None = None) -> tuple[dict[str, Any], float]:
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in (TOOL, *words, "--json")], capture_output=True, timeout=limit)
    return json.loads(done.stdout), time.perf_counter() - start


def snr(expected: NDArray[Any], actual: NDArray[Any]) -> float:
    noise = np.sum((actual.astype("d") - expected) ** 2) + 1e-30
    return float(np.nan_to_num(10 * np.log10(np.sum(expected.astype("d") ** 2) / noise), nan=-np.inf))


def print_row(title: str, diagnosis: str, words: list[object], fixed: Path, figure: Callable[[Path], str]) -> None:
    """`words` are the reference, the model and the flags."""
    report, seconds = timed("repair", *words, "-o", fixed)
    if not report.get("match"):
        sys.exit(f"{title} was not repaired: {report}")
    try:
        ratio = f"{seconds / timed(diagnosis, *words, limit=seconds)[1]:.1f} times"
    except subprocess.TimeoutExpired:
        ratio = "less than"
    cells = [title, figure(Path(str(words[1]))), figure(fixed), len(report["edits"])]
    cells += [f"{report['after'][key] / report['before'][key]:.2f}" for key in ("bytes", "seconds")]
    print("|", " | ".join(map(str, cells)), f"| {seconds:.0f} s, {ratio} `{diagnosis}` |", flush=True)


def tokens(repository: str, most: int) -> list[NDArray[Any]]:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    return [np.array([tokenizer(text).input_ids[:most]]) for text in precision.TEXTS]


def on_webgpu(name: str, repository: str, gate: int, folder: Path) -> None:
    reference, half = zoo.made(name) / "model.onnx", folder / "float16.onnx"
    onnx.save(convert_float_to_float16(onnx.load(reference), keep_io_types=True), half)
    session = ort.InferenceSession(reference)
    fill = {"input_ids": np.asarray, "attention_mask": np.ones_like, "token_type_ids": np.zeros_like}
    seen, unseen = ({x.name: fill[x.name](ids) for x in session.get_inputs()} for ids in tokens(repository, 48))  # type: ignore[operator]
    np.savez(folder / "text.npz", allow_pickle=False, **seen)
    expected = session.run(None, unseen)[0]
    words = [reference, half, "--inputs", folder / "text.npz", "--min-snr", gate]
    print_row(
        f"{name} in float16 on WebGPU, `--min-snr {gate}`",
        "precision",
        [*words, "--python", sys.executable, "--provider", "webgpu"],
        folder / "fixed.onnx",
        lambda model: f"{snr(expected, webgpu.session(model).run(None, unseen)[0]):.0f} dB",
    )


def language_model(folder: Path) -> None:
    reference, int8 = precision.exported_language_model(), folder / "int8.onnx"
    quantization.quantize_dynamic(reference, int8, op_types_to_quantize=["MatMul"])
    seen, unseen = ({"input_ids": ids} for ids in tokens(precision.LANGUAGE_MODEL, 162))
    np.savez(folder / "text.npz", allow_pickle=False, **seen)
    [expected] = precision.log_probabilities(reference, [unseen])

    def divergence(model: Path) -> str:
        [actual] = precision.log_probabilities(model, [unseen])
        return f"KL {(np.exp(expected) * (expected - actual)).sum(-1).mean():.3f}"

    words = [reference, int8, "--inputs", folder / "text.npz", "--max-kl", 0.15]
    print_row("SmolLM2-135M in int8, `--max-kl 0.15`", "precision", words, folder / "fixed.onnx", divergence)


def faults(folder: Path) -> None:
    mended, ratios = 0, []
    for name in "minilm", "resnet18":
        model = Pretrained(name)
        with scratch_file(model.folder) as scratch:
            subject = settings.subject(model, model.exporter, scratch)
            subject.kinds = inject.KINDS + inject.CONVERTERS_KINDS
            unseen = {key: x[::-1, ..., ::-1].copy() for key, x in subject.feeds.items()}
            expected = ort.InferenceSession(subject.file).run(None, unseen)[0]
            for seed in range(6000, 6010):
                subject.fault(seed)
                words = [subject.file, subject.candidate, "--inputs", subject.inputs]
                report, seconds = timed("repair", *words, "-o", folder / "fixed.onnx", "--force")
                ratios.append(seconds / timed("locate", *words)[1])
                if report.get("match"):
                    mended += snr(expected, ort.InferenceSession(folder / "fixed.onnx").run(None, unseen)[0]) > 90
    print(f"\n{mended} of {len(ratios)} faults are mended to 90 dB.")
    print(f"That takes {np.median(ratios):.1f} times as long as `locate` in the median, and at most {max(ratios):.1f}.")


PARTS: dict[str, Callable[[Path], None]] = {
    "t5": lambda folder: on_webgpu("t5-encoder", "google-t5/t5-small", 40, folder),
    "smollm2": language_model,
    "faults": faults,
}

if __name__ == "__main__":
    webgpu.enter()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    print("| Model | Before | After | Edits | Size | Run time | `repair` takes |\n" + "|---" * 7 + "|")
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch_folder:
            PARTS[part](Path(scratch_folder))
