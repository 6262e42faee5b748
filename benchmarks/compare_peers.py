"""Times Python's comparators on the data of compare.cpp, as multiples of reading both buffers once."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from onnx_diagnostic.helpers import max_diff
from polygraphy.comparator import CompareFunc, IterationResult
from polygraphy.logger import G_LOGGER
from scipy import special

COUNT = 1 << 26
ROUNDS = 3
TOLERANCE = 1e-5


def normal(seed: int) -> npt.NDArray[np.float32]:
    return np.resize(np.random.default_rng(seed).standard_normal(1_000_003, dtype=np.float32), COUNT)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def torch_gates(expected: Any, actual: Any) -> object:
    snr = 10 * torch.log10(expected.square().sum() / (actual - expected).square().sum())
    return snr, torch.cosine_similarity(expected, actual).min(), (expected.argmax(1) == actual.argmax(1)).float().mean()


def torch_kl(expected: Any, actual: Any) -> object:
    return torch.nn.functional.kl_div(
        actual.log_softmax(1), expected.log_softmax(1), log_target=True, reduction="batchmean"
    )


def scipy_kl(expected: Any, actual: Any) -> object:
    return special.rel_entr(special.softmax(expected, 1), special.softmax(actual, 1)).sum(1).mean()


def main() -> None:
    torch.set_num_threads(1)
    G_LOGGER.module_severity = G_LOGGER.ERROR
    expected = normal(1)
    actual = expected + np.float32(1e-6) * normal(2)
    tensors = torch.from_numpy(actual), torch.from_numpy(expected)
    results = [IterationResult({"y": array}, runner_name="run") for array in (actual, expected)]
    polygraphy = CompareFunc.simple(atol=TOLERANCE, rtol=TOLERANCE)
    rows = [array[: COUNT // 32000 * 32000].reshape(-1, 32000) for array in (expected, actual)]
    torch_rows = [torch.from_numpy(array) for array in rows]
    peers: dict[str, Callable[[], object]] = {
        "numpy.allclose": lambda: np.allclose(actual, expected, TOLERANCE, TOLERANCE),
        "numpy.testing.assert_allclose": lambda: np.testing.assert_allclose(actual, expected, TOLERANCE, TOLERANCE),
        "torch.testing.assert_close": lambda: torch.testing.assert_close(*tensors, atol=TOLERANCE, rtol=TOLERANCE),
        "polygraphy CompareFunc.simple": lambda: polygraphy(*results),
        "onnx_diagnostic max_diff": lambda: max_diff(expected, actual),
        "gates: torch, without KL": lambda: torch_gates(*torch_rows),
        "gates: torch, with KL": lambda: (torch_gates(*torch_rows), torch_kl(*torch_rows)),
        "gates: scipy, KL alone": lambda: scipy_kl(*rows),
    }
    peers = {name: peer for name, peer in peers.items() if name.startswith("".join(sys.argv[1:]))}
    for name, peer in peers.items():
        # A dot product reads each buffer once and writes nothing, as the baseline of compare.cpp does.
        rounds = [(seconds(lambda: torch.dot(*tensors)), seconds(peer)) for _ in range(ROUNDS)]
        read, work = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{name:32} {work * 1e3:7.0f} ms   reading {read * 1e3:5.1f} ms   ratio {work / read:6.1f}")


if __name__ == "__main__":
    main()
