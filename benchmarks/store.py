"""Python's writers on the work of benchmarks/store.cpp, as multiples of the same baseline: a plain write and rename."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from onnx_diagnostic.helpers.mini_onnx_builder import create_onnx_model_from_input_tensors

ROUNDS = 3


def seconds(write: Callable[[Path], object], file: Path) -> float:
    start = time.perf_counter()
    write(file)
    file.unlink()
    return time.perf_counter() - start


def main() -> None:
    data = np.full((32, 4096, 1024), 1.5, np.float32)
    layers = {f"layer{index}": layer for index, layer in enumerate(data)}

    def plain(file: Path) -> None:
        file.with_name("new").write_bytes(data.data)
        file.with_name("new").replace(file)

    writers: dict[str, Callable[[Path], object]] = {
        "safetensors": lambda file: safetensors.numpy.save_file(layers, file),
        "onnx-diagnostic": lambda file: onnx.save(create_onnx_model_from_input_tensors(layers), file),
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "x.onnx"
        for name, write in writers.items():
            ratios = [seconds(write, file) / seconds(plain, file) for _ in range(ROUNDS)]
            print(f"save 512 MiB with {name} / write and rename: ratio={statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
