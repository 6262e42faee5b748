"""How well the warning `float16-sum` foresees, on the CPU, what WebGPU makes of generated float16 models.

Run it through scripts/webgpu.sh. A model goes wrong if its outputs on the device are off by over 2%, against float32.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from numpy.typing import NDArray

from faults import webgpu
from faults.tool import TOOL

WRONG = 0.02
Weights = dict[str, NDArray[Any]]


def drawn_step(kind: str, random: np.random.Generator) -> tuple[list[int], str, Weights]:
    """The shape of `a`, the steps that make `b` of it, and their weights."""
    terms = int(2 ** random.uniform(6, 14 if kind in ("MatMul", "Gemm", "Conv") else 17.5))

    def weight(*shape: int) -> NDArray[Any]:
        return (random.choice([0, 0.3, 1]) + random.standard_normal(shape)) / np.sqrt(terms)

    if kind == "MatMul":
        return [8, terms], "b = MatMul(a, w)", {"w": weight(terms, 16)}
    if kind == "Gemm":
        return [8, terms], "b = Gemm<transB = 1>(a, w)", {"w": weight(16, terms)}
    if kind == "Conv":
        return [1, terms // 9, 6, 6], "b = Conv(a, w)", {"w": weight(8, terms // 9, 3, 3)}
    if kind == "GlobalAveragePool":
        return [1, 4, int(terms**0.5), int(terms**0.5)], "b = GlobalAveragePool(a)", {}
    if kind == "LayerNormalization":
        return [4, terms], "b = LayerNormalization(a, w)", {"w": np.ones(terms)}
    return [4, terms], "b = Softmax(a)" if kind == "Softmax" else f"b = {kind}<axes = [1]>(a)", {}


def write(file: Path, dtype: str, shape: list[int], steps: str, weights: Weights) -> Path:
    text = f'<ir_version: 9, opset_import: ["" : 17]> g ({dtype}{shape} x) => ({dtype}[] b) {{ {steps} }}'
    model = onnx.parser.parse_model(text)
    for name, value in weights.items():
        stored = value.astype("f2").astype("f2" if dtype == "float16" else "f4")
        model.graph.initializer.append(onnx.numpy_helper.from_array(stored, name))
    onnx.save(model, file)
    return file


def trial(kind: str, seed: int, folder: Path) -> tuple[bool, float]:
    """Whether the tool warns, and the error on the device."""
    random = np.random.default_rng(seed)
    shape, step, weights = drawn_step(kind, random)
    steps = f"a = {random.choice(['Relu', 'Sigmoid', 'Tanh', 'Abs'])}(x)  {step}"
    x = (random.choice([0.3, 1, 4]) * random.standard_normal(shape)).astype("f2")
    half, wide = (write(folder / f"{dtype}.onnx", dtype, shape, steps, weights) for dtype in ("float16", "float"))
    expected = ort.InferenceSession(wide).run(None, {"x": x.astype("f4")})[0]
    actual = webgpu.session(half).run(None, {"x": x})[0].astype("d")
    np.savez(folder / "call.inputs.npz", x=x)
    np.savez(folder / "call.outputs.npz", b=expected)
    done = subprocess.run([TOOL, "check", half, folder, "--ignore-dtype", "--json"], capture_output=True)
    warns = any(warning["code"] == "float16-sum" for warning in json.loads(done.stdout)["warnings"])
    return warns, float(np.nan_to_num(np.linalg.norm(actual - expected) / np.linalg.norm(expected), nan=np.inf))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    first = parser.parse_args().first_seed
    kinds = ["MatMul", "Gemm", "Conv", "ReduceMean", "ReduceL2", "GlobalAveragePool", "Softmax", "LayerNormalization"]
    print("| Operator | Go wrong | Foreseen | Stay right | False alarms |\n" + "|---" * 5 + "|")
    for position, kind in enumerate(kinds):
        counts: Counter[tuple[bool, bool]] = Counter()
        for seed in range(first + 20 * position, first + 20 * (position + 1)):
            with tempfile.TemporaryDirectory() as folder:
                warns, error = trial(kind, seed, Path(folder))
            counts[error > WRONG, warns] += 1
            if warns != (error > WRONG):
                print(f"  seed {seed}: {'a warning' if warns else 'no warning'}, at an error of {error:.3g}")
        cells = [counts[True, True] + counts[True, False], counts[True, True]]
        cells += [counts[False, True] + counts[False, False], counts[False, True]]
        print("|", " | ".join(map(str, [kind, *cells])), "|", flush=True)


if __name__ == "__main__":
    webgpu.enter()
    main()
