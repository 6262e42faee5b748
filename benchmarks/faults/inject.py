"""Each function breaks one node in one way and says how, or returns None if the node does not lend itself to that."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

UNCHANGED = "_unchanged"  # ends the new name of a result after which nodes are inserted
REPLACEMENTS = {
    "Add": ["Sub", "Mul"], "Sub": ["Add"], "Mul": ["Add", "Div"], "Div": ["Mul"],
    "Relu": ["LeakyRelu", "Elu", "Identity"],
    "Erf": ["Tanh"], "Tanh": ["Erf", "Sigmoid"], "Sigmoid": ["HardSigmoid", "Tanh"], "Sqrt": ["Identity", "Abs"],
    "Softmax": ["LogSoftmax", "Hardmax"], "Cos": ["Sin"], "Sin": ["Cos"], "Neg": ["Identity", "Abs"], "And": ["Or"],
    "ReduceMean": ["ReduceSum", "ReduceMax"], "MaxPool": ["AveragePool"], "GlobalAveragePool": ["GlobalMaxPool"],
    "LessOrEqual": ["Less"], "Reciprocal": ["Identity"],
}  # fmt: skip


@dataclass
class Site:
    """A node to break, in a model whose external data lies in `folder`."""

    model: onnx.ModelProto
    node: onnx.NodeProto
    folder: Path
    tensors: dict[str, NDArray[Any]]  # what the correct model computes
    random: np.random.Generator

    def pick(self, choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def constants(self) -> dict[int, onnx.TensorProto]:
        """The node's constant inputs, by position."""
        graph = self.model.graph
        stored = {tensor.name: tensor for tensor in graph.initializer}
        constants = [node for node in graph.node if node.op_type == "Constant" and node.attribute[0].name == "value"]
        stored |= {node.output[0]: node.attribute[0].t for node in constants}
        return {index: stored[name] for index, name in enumerate(self.node.input) if name in stored}

    def weights(self, *types: int) -> list[tuple[int, onnx.TensorProto]]:
        return [(i, t) for i, t in self.constants().items() if t.data_type in types and np.prod(t.dims) > 4]

    def type_of(self, name: str) -> tuple[Any, ...] | None:
        return (self.tensors[name].dtype, self.tensors[name].shape) if name in self.tensors else None

    def read(self, tensor: onnx.TensorProto) -> NDArray[Any]:
        copy = onnx.TensorProto()
        copy.CopyFrom(tensor)
        return np.array(numpy_helper.to_array(copy, str(self.folder)))

    def replace_input(self, index: int, array: NDArray[Any]) -> None:
        """Other nodes that read the old constant keep it."""
        self.node.input[index] = f"{self.node.output[0]}_input{index}"
        self.model.graph.initializer.append(numpy_helper.from_array(array, self.node.input[index]))

    def set_attribute(self, name: str, value: Any) -> str:
        kept = [attribute for attribute in self.node.attribute if attribute.name != name]
        del self.node.attribute[:]
        self.node.attribute.extend([*kept, helper.make_attribute(name, value)])
        return f"{name}={value}"


def attribute(site: Site) -> str | None:
    given = {item.name: helper.get_attribute_value(item) for item in site.node.attribute}
    op = site.node.op_type
    if op in ("LayerNormalization", "BatchNormalization"):
        return site.set_attribute("epsilon", site.pick([1e-4, 1e-3, 1e-2]))
    if op == "Softmax":
        return site.set_attribute("axis", site.pick([1, 2]))
    if op == "Gemm":
        return site.set_attribute(site.pick(["alpha", "beta"]), site.pick([0.5, 0.99, 2.0]))
    if op == "Transpose":
        order = list(given["perm"])
        first, second = site.random.choice(len(order), 2, replace=False)
        order[first], order[second] = order[second], order[first]
        return site.set_attribute("perm", order)
    if op == "ReduceMean" and "axes" in given:
        return site.set_attribute("axes", [1])
    if op in ("Conv", "MaxPool") and (pad := given.get("pads", [0])[0]):
        if op == "Conv" and site.random.random() < 0.5:
            return site.set_attribute("dilations", [2, 2]) + " " + site.set_attribute("pads", [2 * pad] * 4)
        return site.set_attribute("pads", site.pick([[0, 0, 2 * pad, 2 * pad], [pad, 0, pad, 2 * pad]]))
    return None


def constant(site: Site) -> str | None:
    small = [(index, tensor) for index, tensor in site.constants().items() if 0 < np.prod(tensor.dims) <= 4]
    if not small:
        return None
    index, tensor = site.pick(small)
    old = site.read(tensor)
    if old.dtype.kind == "f":
        factors = [0.0, 0.5] if float(np.abs(old).max()) > 6e4 else [0.0, 0.5, 0.99, 1.001, 2.0, 10.0, 100.0]
        new = old * site.pick(factors) + (0.1 if not old.any() else 0)
    else:
        new = ~old if old.dtype == bool else old.astype(np.int64) + site.pick([-1, 1])
    site.replace_input(index, np.asarray(new).astype(old.dtype))
    return f"{old.tolist()} -> {np.asarray(new).astype(old.dtype).tolist()}"


def weight(site: Site) -> str | None:
    large = site.weights(TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.UINT8)
    if not large:
        return None
    index, tensor = site.pick(large)
    array = site.read(tensor)
    is_square = array.ndim > 1 and array.shape[-1] == array.shape[-2] > 1
    ways = ["scaled", "noisy", "one element"] * (array.dtype.kind == "f") + ["one row", "zeroed", "rolled"]
    how = site.pick(ways + ["transposed"] * is_square)
    if how == "scaled":
        array *= site.pick([0.9, 1.002, 1.02])
    elif how == "noisy":
        array *= 1 + 0.01 * site.random.standard_normal(array.shape, np.float32)
    elif how == "one element":
        array.flat[site.random.integers(array.size)] += np.abs(array).max()
    elif how in ("one row", "zeroed"):
        array[site.random.integers(len(array)) if how == "one row" else ...] = 0
    else:
        array = np.roll(array, 1, -1) if how == "rolled" else array.swapaxes(-1, -2)
    site.replace_input(index, array)
    return f"input {index} {how}"


def nudge(site: Site, amount: float) -> str | None:
    """Scales a weight by 1 + `amount`."""
    if not (large := site.weights(TensorProto.FLOAT, TensorProto.FLOAT16)):
        return None
    index, tensor = site.pick(large)
    array = site.read(tensor)
    site.replace_input(index, (array.astype(np.float64) * (1 + amount)).astype(array.dtype))
    return f"input {index} scaled by 1 + {amount:.2g}"


def quantisation_parameter(site: Site, suffix: str, change: Callable[[Any], Any]) -> str | None:
    """ONNX Runtime's quantiser ends the names of these constants with what they are."""
    for index, tensor in site.constants().items():
        if tensor.name.endswith(suffix):
            old = site.read(tensor)
            new = np.asarray(change(old.astype(np.float64))).astype(old.dtype)
            site.replace_input(index, new)
            return f"{suffix} {old.flat[0]:.3g} -> {new.flat[0]:.3g}"
    return None


def scale(site: Site) -> str | None:
    return quantisation_parameter(site, "scale", lambda old: old * site.pick([0.25, 0.5, 2, 4]))


def zero_point(site: Site) -> str | None:
    return quantisation_parameter(site, "zero_point", lambda old: (old + site.pick([-16, 16, 128])) % 256)


def inputs(site: Site) -> str | None:
    """Swaps two inputs, or takes one from an earlier tensor of the same type."""
    names = site.node.input
    if site.node.op_type in ("Sub", "Div", "Concat", "Where", "Pow", "LayerNormalization", "BatchNormalization"):
        first, second = (1, 2) if site.node.op_type.endswith(("Where", "Normalization")) else (0, 1)
        if len(names) > second:
            names[first], names[second] = names[second], names[first]
            return f"swapped {first} and {second}"
    if site.node.op_type not in ("Add", "Mul", "MatMul", "Conv", "Gemm"):
        return None
    index = site.pick([0, 1])
    earlier = [
        name for node in site.model.graph.node[: list(site.model.graph.node).index(site.node)] for name in node.output
    ]
    alike = [name for name in earlier if name not in names and site.type_of(name) == site.type_of(names[index])]
    if not alike or names[index] not in site.tensors:
        return None
    names[index] = site.pick(alike[-6:])
    return f"input {index} from {names[index]}"


def operator(site: Site) -> str | None:
    if site.node.op_type not in REPLACEMENTS:
        return None
    site.node.op_type = site.pick(REPLACEMENTS[site.node.op_type])
    if site.node.op_type == "AveragePool":
        kept = [item for item in site.node.attribute if item.name in ("kernel_shape", "pads", "strides")]
        del site.node.attribute[:]
        site.node.attribute.extend(kept)
    return f"-> {site.node.op_type}"


def add_after(site: Site, *steps: tuple[str, list[NDArray[Any]], dict[str, Any]]) -> str | None:
    """Each step is an operator, its constants and its attributes."""
    graph, result = site.model.graph, site.node.output[0]
    if result not in site.tensors or site.tensors[result].dtype != np.float32 or site.tensors[result].ndim < 2:
        return None
    position = list(graph.node).index(site.node)
    source = site.node.output[0] = result + UNCHANGED
    for number, (op, constants, attributes) in enumerate(steps, 1):
        made = result if number == len(steps) else f"{result}_step{number}"
        names = [f"{made}_constant{index}" for index in range(len(constants))]
        graph.initializer.extend(map(numpy_helper.from_array, constants, names))
        graph.node.insert(position + number, helper.make_node(op, [source, *names], [made], **attributes))
        source = made
    return "then " + ", ".join(op for op, _, _ in steps)


def inserted(site: Site) -> str | None:
    choices: list[Any] = [("Relu", [], {}), ("Tanh", [], {}), ("Mul", [np.float32(0.9)], {})]
    return add_after(site, site.pick([*choices, ("Clip", [np.float32(-1), np.float32(1)], {})]))


def stray_cast(site: Site) -> str | None:
    return add_after(site, ("Cast", [], {"to": TensorProto.FLOAT16}), ("Cast", [], {"to": TensorProto.FLOAT}))


def layout(site: Site) -> str | None:
    """A Reshape where a Transpose should undo another."""
    shape = site.tensors.get(site.node.output[0], np.empty(0)).shape
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    return add_after(site, ("Transpose", [], {"perm": order}), ("Reshape", [np.array(shape)], {}))


def dropped(site: Site) -> str | None:
    graph, result = site.model.graph, site.node.output[0]
    sources = [name for name in site.node.input if name in site.tensors and site.type_of(name) == site.type_of(result)]
    if len(sources) != 1 or any(output.name == result for output in graph.output):
        return None
    for reader in graph.node:
        reader.input[:] = [sources[0] if name == result else name for name in reader.input]
    return "dropped"


def weight_of_another_layer(site: Site) -> str | None:
    if not (large := site.weights(TensorProto.FLOAT)):
        return None
    index, tensor = site.pick(large)
    alike = [other for other in site.model.graph.initializer if other.dims == tensor.dims and other.name != tensor.name]
    if not alike:
        return None
    site.node.input[index] = site.pick(alike).name
    return f"input {index} is {site.node.input[index]}"


def edited_outputs(original: onnx.GraphProto, broken: onnx.GraphProto) -> set[str]:
    """Those of the nodes that a fault has added, or has given other inputs."""
    known = {(node.op_type, *node.input, *node.output) for node in original.node}
    nodes = [node for node in broken.node if (node.op_type, *node.input, *node.output) not in known]
    return {name for node in nodes for name in node.output if not name.endswith(UNCHANGED)}


Kind = Callable[[Site], str | None]
KINDS: list[Kind] = [attribute, constant, weight, inputs, operator]
CONVERTERS_KINDS: list[Kind] = [inserted, dropped, layout, stray_cast, weight_of_another_layer]
