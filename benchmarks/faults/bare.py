"""Runs models in bare ONNX Runtime on one thread. This, and never onnxprobe, says what a model computes."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
LEVELS = {
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
}


@dataclass
class Run:
    outputs: list[NDArray[Any]]
    level: str
    seconds: float  # of CPU time, to load the model and run it once


def session(file: Path, level: str = "all", save_to: Path | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if save_to:
        options.optimized_model_filepath = str(save_to)
    return ort.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])


def run(file: Path, feeds: Tensors, level: str) -> Run | None:
    """None if the model does not load or run."""
    start = time.process_time()
    try:
        outputs = session(file, level).run(None, feeds)
    except Exception:  # ONNX Runtime's errors have no base class of their own.
        return None
    return Run([output.copy() for output in outputs], level, time.process_time() - start)


def run_at_highest_level(file: Path, feeds: Tensors) -> Run:
    for level in LEVELS:
        if result := run(file, feeds, level):
            return result
    raise RuntimeError(f"{file} runs at no optimisation level")


def every_tensor(file: Path, feeds: Tensors, scratch: Path) -> Tensors:
    """The output of each node. `scratch` lies beside `file`."""
    model = onnx.load(file, load_external_data=False)
    outputs = {output.name for output in model.graph.output}
    names = [name for node in model.graph.node for name in node.output if name]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in outputs)
    scratch.write_bytes(model.SerializeToString())
    return dict(zip(names, map(np.asarray, session(scratch, "none").run(names, feeds)), strict=True))


def with_rounding(model: onnx.ModelProto, halves: set[str]) -> onnx.ModelProto:
    """Makes the unoptimised model really round the float16 tensors `halves`.

    ONNX Runtime's CPU computes chains of float16 nodes in float32. One Identity would join the chain; two break it.
    """
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        for index, name in enumerate(node.output):
            if name in halves:
                node.output[index] = f"{name}_computed"
                nodes.append(onnx.helper.make_node("Identity", [f"{name}_computed"], [f"{name}_stored"]))
                nodes.append(onnx.helper.make_node("Identity", [f"{name}_stored"], [name]))
    model.graph.node.extend(nodes)
    del model.graph.node[: -len(nodes)]
    return model


def rms_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """Infinite for a wrong shape or a NaN."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return float("inf")
    return float(np.sqrt(np.mean(np.square(actual.astype(np.float64) - expected))))
