"""Times Python's comparators on the data of compare.cpp, as multiples of reading both buffers once."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import torch
from onnx_diagnostic.helpers import max_diff
from polygraphy.comparator import CompareFunc, IterationResult
from polygraphy.logger import G_LOGGER

COUNT = 1 << 26
ROUNDS = 3
TOLERANCE = 1e-5


def normal(seed: int) -> npt.NDArray[np.float32]:
    return np.resize(np.random.default_rng(seed).standard_normal(1_000_003, dtype=np.float32), COUNT)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    torch.set_num_threads(1)
    G_LOGGER.module_severity = G_LOGGER.ERROR
    expected = normal(1)
    actual = expected + np.float32(1e-6) * normal(2)
    tensors = torch.from_numpy(actual), torch.from_numpy(expected)
    results = [IterationResult({"y": array}, runner_name="run") for array in (actual, expected)]
    polygraphy = CompareFunc.simple(atol=TOLERANCE, rtol=TOLERANCE)
    peers: dict[str, Callable[[], object]] = {
        "numpy.allclose": lambda: np.allclose(actual, expected, TOLERANCE, TOLERANCE),
        "numpy.testing.assert_allclose": lambda: np.testing.assert_allclose(actual, expected, TOLERANCE, TOLERANCE),
        "torch.testing.assert_close": lambda: torch.testing.assert_close(*tensors, atol=TOLERANCE, rtol=TOLERANCE),
        "polygraphy CompareFunc.simple": lambda: polygraphy(*results),
        "onnx_diagnostic max_diff": lambda: max_diff(expected, actual),
    }
    for name, peer in peers.items():
        # A dot product reads each buffer once and writes nothing, as the baseline of compare.cpp does.
        rounds = [(seconds(lambda: torch.dot(*tensors)), seconds(peer)) for _ in range(ROUNDS)]
        read, work = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{name:32} {work * 1e3:7.0f} ms   reading {read * 1e3:5.1f} ms   ratio {work / read:6.1f}")


if __name__ == "__main__":
    main()
