"""Models that are large in one way each: in nodes, weights, tensors, positions or calls."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper


@dataclass(frozen=True)
class Load:
    """A stack of residual layers on an input of `shape`."""

    shape: tuple[int, ...]
    layers: int
    calls: int = 1
    attends: bool = False
    classes: int = 0  # the width of a last layer, which makes the outputs large


LOADS = {
    "5,000 small nodes": Load((4, 32), layers=1000),
    "896 MiB of weights": Load((2, 2048), layers=56),
    "Tensors of 30 MiB": Load((2, 122880, 32), layers=8),
    "Attention over 2,048 positions": Load((1, 8, 2048, 32), layers=2, attends=True),
    "400 calls, each with 1 MiB of outputs": Load((2, 32, 64), layers=8, calls=400, classes=4096),
}


class Builder:
    def __init__(self, is_quantised: bool) -> None:
        self.is_quantised = is_quantised
        self.random = np.random.default_rng(1)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def node(self, op: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.weight(value) for value in inputs]
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name=name, **attributes))
        return name

    def weight(self, value: NDArray[Any]) -> str:
        self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def linear(self, x: str, rows: int, columns: int) -> str:
        reach = np.float32((3 / rows) ** 0.5)
        weight = (2 * self.random.random((rows, columns), np.float32) - 1) * reach
        if not self.is_quantised:
            return self.node("MatMul", x, weight)
        step = np.array(reach / 127, np.float32)
        return self.node("MatMul", x, self.node("DequantizeLinear", np.rint(weight / step).astype(np.int8), step))


def write(load: Load, file: Path, *, wrong_layer: int | None = None, is_quantised: bool = False) -> None:
    builder, x, width = Builder(is_quantised), "x", load.shape[-1]
    for layer in range(load.layers):
        if load.attends:
            scores = builder.node("MatMul", x, builder.node("Transpose", x, perm=[0, 1, 3, 2]))
            shares = builder.node("Softmax", builder.node("Mul", scores, np.array(1 / width, np.float32)))
            x = builder.node("Add", x, builder.node("MatMul", shares, x))
        hidden = builder.node("Tanh", builder.linear(x, width, width))
        hidden = builder.node("LeakyRelu", hidden, alpha=0.4 if layer == wrong_layer else 0.8)
        x = builder.node("Add", x, builder.node("Mul", hidden, np.array(load.layers**-0.5, np.float32)))
    if load.classes:
        x = builder.linear(x, width, load.classes)
    builder.nodes.append(helper.make_node("Identity", [x], ["y"]))
    ends = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", *load.shape[1:]])]
    results = [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    graph = helper.make_graph(builder.nodes, "load", ends, results, builder.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    onnx.save(model, file, save_as_external_data=True, location=f"{file.stem}.data", size_threshold=1 << 20)
