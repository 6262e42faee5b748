"""`onnxprobe check` on all-MiniLM-L6-v2, with and without `--auto`, as a multiple of a bare C++ program.

That program loads the model and runs the same calls. All are timed as whole processes, in turn.
ONNXPROBE_TOOL names the tool; bench_bare_runtime is in the same build.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from faults.cache import download
from faults.tool import TOOL

BARE = TOOL.parent / "benchmarks" / "bench_bare_runtime"
WORKLOADS = {"one short call": [(1, 16)], "eight calls": [(1, 16), (2, 32), (4, 64), (8, 128)] * 2}
MODES = {"check": ["--atol", "1e-4"], "check --auto": ["--auto"]}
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
            commands = [[BARE, model, *sizes], *([TOOL, "check", model, folder, *flags] for flags in MODES.values())]
            rounds = [[seconds(*command) for command in commands] for _ in range(ROUNDS)]
        bare = statistics.median(times[0] for times in rounds)
        for index, mode in enumerate(MODES, 1):
            ratio = statistics.median(times[index] / times[0] for times in rounds)
            print(f"{mode}, {name}: {ratio:.2f} x bare ONNX Runtime's {bare:.2f} s")


if __name__ == "__main__":
    main()
