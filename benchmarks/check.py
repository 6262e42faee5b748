"""`onnxprobe check` on all-MiniLM-L6-v2, as a multiple of a bare C++ program that loads it and runs the same calls.

Both are timed as whole processes, in turn. ONNXPROBE_TOOL names the tool; bench_bare_runtime is in the same build.
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from faults.pretrained import download

ROOT = Path(__file__).resolve().parents[1]
TOOL = Path(os.environ.get("ONNXPROBE_TOOL", ROOT / "build" / "onnxprobe"))
BARE = TOOL.parent / "benchmarks" / "bench_bare_runtime"
WORKLOADS = {"one short call": [(1, 16)], "eight calls": [(1, 16), (2, 32), (4, 64), (8, 128)] * 2}
ROUNDS = 11


def record(model: str, shapes: list[tuple[int, int]], folder: Path) -> None:
    session = onnxruntime.InferenceSession(model)
    for number, shape in enumerate(shapes):
        ids = 1000 + 7 * np.arange(shape[0] * shape[1], dtype=np.int64).reshape(shape)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        np.savez(folder / f"call{number}.inputs.npz", allow_pickle=False, **feeds)
        np.save(folder / f"call{number}.outputs.npy", session.run(None, feeds)[0])


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    model = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    for name, shapes in WORKLOADS.items():
        with tempfile.TemporaryDirectory() as folder:
            record(model, shapes, Path(folder))
            sizes = [size for shape in shapes for size in shape]
            rounds = [
                (seconds(BARE, model, *sizes), seconds(TOOL, "check", model, folder, "--atol", "1e-4"))
                for _ in range(ROUNDS)
            ]
        bare = statistics.median(base for base, _ in rounds)
        ratio = statistics.median(whole / base for base, whole in rounds)
        print(f"check, {name}: {ratio:.2f} x bare ONNX Runtime's {bare:.2f} s (limit 1.1)")


if __name__ == "__main__":
    main()
