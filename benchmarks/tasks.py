"""What it costs to judge a task: a gate over 300 sentences, and the pairing of 10,000 detections.

The models are SmolLM2-135M in float32 and in int4. The bare time is that of loading and running them in ONNX Runtime,
without starting Python. Both sides use one thread. ONNXPROBE_TOOL names the tool. An argument, "gates" or "sets", runs
only that part.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from decode import HEAD_SIZE, HEADS, LAYERS, exported
from faults import bare
from faults.cache import download
from faults.tool import TOOL

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
import onnxprobe

WHO = ["The old farmer", "My sister", "A tired doctor", "Our neighbour", "The new teacher", "Nobody in town"]
DID = ["sold", "painted", "forgot about", "wrote a letter about", "could not find"]
WHAT = ["the red boat.", "a map of the river.", "her first piano.", "the house on the hill.", "two wooden chairs."]
WHEN = ["Last winter", "Before the rain came"]
ITEMS = 10_000


def seconds_of(*words: object) -> float:
    """Fails unless the command passes."""
    start = time.perf_counter()
    subprocess.run([TOOL, *map(str, words)], check=True, stdout=sys.stderr)
    return time.perf_counter() - start


def sentences() -> list[bare.Tensors]:
    tokenizer = Tokenizer.from_file(download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    empty = np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32)
    cache = {f"past_key_values.{layer}.{role}": empty for layer in range(LAYERS) for role in ("key", "value")}
    texts = [f"{when}, {who.lower()} {did} {what}" for when, who, did, what in itertools.product(WHEN, WHO, DID, WHAT)]
    rows = [np.array([tokenizer.encode(text).ids]) for text in texts]
    return [{"input_ids": ids, "attention_mask": np.ones_like(ids), **cache} for ids in rows]


def bare_seconds(model: Path, calls: list[bare.Tensors]) -> float:
    start = time.perf_counter()
    session = bare.session(model)
    for feeds in calls:
        session.run(None, feeds)
    return time.perf_counter() - start


def time_gates(folder: Path) -> None:
    reference, candidate, calls = exported("smollm2"), exported("smollm2-int4"), sentences()
    session = bare.session(reference)
    names = [output.name for output in session.get_outputs()]
    for number, feeds in enumerate(calls):
        onnxprobe.save(folder / f"call{number}.inputs.onnx", feeds)
        onnxprobe.save(folder / f"call{number}.outputs.onnx", dict(zip(names, session.run(None, feeds), strict=True)))
    flags = ["--max-kl", "logits=1", "--runtime-threads", 1, "--threads", 1]
    first, second = bare_seconds(reference, calls), bare_seconds(candidate, calls)
    pooled = seconds_of("check", candidate, folder, "--pool", *flags)
    measured = seconds_of("precision", reference, candidate, "--inputs", folder, *flags)
    print(f"check --pool on {len(calls)} sentences: {pooled / second:.2f} x the int4 model's bare {second:.1f} s")
    print(f"precision: {measured / (first + second):.2f} x both models' bare {first + second:.1f} s")


def time_sets(folder: Path) -> None:
    random = np.random.default_rng(0)
    anchors = np.stack(np.unravel_index(np.arange(ITEMS), (10, 10, 10, 10)), axis=1)
    spread = random.uniform(0, 640, (ITEMS, 4))
    padded = np.where(np.arange(ITEMS)[:, None] < ITEMS / 10, spread, 0)
    for name, boxes in {"spread out": spread, "90% padding": padded, "on a grid of 10 values": anchors}.items():
        order = random.permutation(ITEMS)
        files = [folder / "expected.onnx", folder / "actual.onnx"]
        for file, rows in zip(files, [boxes, boxes[order] + random.uniform(-0.001, 0.001, boxes.shape)], strict=True):
            onnxprobe.save(file, {"boxes": rows.astype(np.float32), "labels": np.zeros(ITEMS, np.int64)})
        seconds = seconds_of("compare", *files, "--set", "boxes,labels", "--atol", 0.01)
        print(f"{ITEMS} shuffled boxes, {name}: {seconds:.2f} s")


def main() -> None:
    for part, measure in {"sets": time_sets, "gates": time_gates}.items():
        if sys.argv[1:] in ([], [part]):
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder))


if __name__ == "__main__":
    main()
