"""What each command costs on models that are hard in different ways, with `--memory 128M`.

Times are CPU time on one thread, as a multiple of loading the model and running its calls in bare ONNX Runtime.
Memory is the peak of the largest process, with the files that it maps. ONNXPROBE_TOOL names the tool.
"""

import statistics
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from faults import bare, synthetic, tool
from faults.pretrained import Pretrained


def bare_run(model: Path, calls: list[bare.Tensors]) -> tuple[float, list[NDArray[Any]]]:
    start = time.process_time()
    session = bare.session(model)
    outputs = [session.run(None, feeds)[0] for feeds in calls]
    return time.process_time() - start, outputs


def record(model: Path, calls: list[bare.Tensors], folder: Path) -> float:
    """The outputs are moved by a rounding step, as another program's would be. Returns the seconds of a bare run."""
    # Each run has a new process, as each command has.
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = [pool.apply(bare_run, (model, calls)) for _ in range(3)]
    times, outputs = [seconds for seconds, _ in runs], runs[0][1]
    random = np.random.default_rng(0)
    for number, (feeds, output) in enumerate(zip(calls, outputs, strict=True)):
        np.savez(folder / f"call{number}.inputs.npz", allow_pickle=False, **feeds)
        rounding = 1 + 1e-7 * random.standard_normal(output.shape, np.float32)
        np.save(folder / f"call{number}.outputs.npy", output * rounding)
    return statistics.median(times)


def cost(baseline: float, status: int, *words: object) -> str:
    run = tool.measured([tool.TOOL, *words, "--memory", "128M", "--runtime-threads", "1"])
    if run.status != status:
        raise RuntimeError(f"{words} gave the status {run.status}")
    return f"{run.cpu_seconds / baseline:.1f}x, {run.peak_mib} MiB"


def print_row(name: str, right: Path, wrong: Path, quantised: Path | None, calls: list[bare.Tensors]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        baseline = record(right, calls, Path(folder))
        python = ["--engine", "python-onnxruntime", "--python", sys.executable]
        cells = [
            cost(baseline, 0, "check", right, folder),
            cost(baseline, 1, "locate", right, wrong, "--inputs", folder),
            cost(baseline, 0, "audit", right, "--inputs", folder),
            cost(baseline, 0, "precision", right, quantised, "--inputs", folder, "--keep", 0) if quantised else "",
            cost(baseline, 0, "check", right, folder, *python),
        ]
    print("|", " | ".join([name, f"{baseline:.2f} s", *cells]), "|", flush=True)


def with_wrong_softmax(right: Path, wrong: Path) -> None:
    model = onnx.load(right, load_external_data=False)
    softmax = [node for node in model.graph.node if node.op_type == "Softmax"][-2]
    softmax.attribute[0].i = -2
    wrong.write_bytes(model.SerializeToString())


def main() -> None:
    print(
        "| Model | Bare | `check` | `locate` | `audit` | `precision --keep 0` | `check` in Python's worker |\n"
        + "|---" * 7
        + "|"
    )
    for title, name in {"MiniLM, 16 tokens": "minilm", "Whisper-tiny's encoder": "whole-whisper-encoder"}.items():
        model = Pretrained(name)
        right, wrong = model.file(model.exporter), model.folder / "wrong-softmax.onnx"
        with_wrong_softmax(right, wrong)
        feeds = {key: x[:1, :16] if name == "minilm" else x for key, x in model.call()[0].items()}
        print_row(title, right, wrong, None, [feeds])
    random = np.random.default_rng(0)
    for title, load in synthetic.LOADS.items():
        with tempfile.TemporaryDirectory() as folder:
            right, wrong, quantised = (Path(folder, f"{name}.onnx") for name in ("right", "wrong", "quantised"))
            synthetic.write(load, right)
            synthetic.write(load, wrong, wrong_layer=3 * load.layers // 4)
            synthetic.write(load, quantised, is_quantised=True)
            calls = [{"x": random.standard_normal(load.shape, np.float32)} for _ in range(load.calls)]
            print_row(title, right, wrong, quantised, calls)


if __name__ == "__main__":
    main()
