"""Rewrites that keep what a model computes, and which node holds a fault after them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from .bare import session


def prune(model: onnx.ModelProto) -> None:
    """Drops declared shapes, and what no output needs, since both would give a fault away."""
    graph = model.graph
    needed = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
    del graph.value_info[:]


def fused(model: onnx.ModelProto, scratch: Path, level: str = "extended") -> onnx.ModelProto:
    """The graph as ONNX Runtime's optimiser leaves it. `scratch` is a file beside the model's external data."""
    result = scratch.with_suffix(".fused")
    scratch.write_bytes(model.SerializeToString())
    try:
        session(scratch, level, result)
        return onnx.load_from_string(result.read_bytes())
    finally:
        result.unlink(missing_ok=True)


def scramble(model: onnx.ModelProto, random: np.random.Generator) -> dict[str, str]:
    """Renames all but the inputs and outputs, and shuffles the nodes as far as their order is free."""
    graph = model.graph
    names = {value.name: value.name for value in [*graph.input, *graph.output]} | {"": ""}

    def renamed(name: str) -> str:
        return names.setdefault(name, f"v{random.integers(2**48):012x}")

    for tensor in graph.initializer:
        tensor.name = renamed(tensor.name)
    rank: dict[str, float] = {}
    ranked = []
    for node in graph.node:
        node.name = f"n{random.integers(2**48):012x}"
        node.input[:] = map(renamed, node.input)
        node.output[:] = map(renamed, node.output)
        own = max((rank.get(name, 0) for name in node.input if name), default=0) + random.uniform(0.1, 5)
        rank |= dict.fromkeys(node.output, own)
        ranked.append((own, node.SerializeToString()))
    del graph.node[:], graph.value_info[:]
    graph.node.extend(onnx.NodeProto.FromString(node) for _, node in sorted(ranked))
    return names


def heirs(broken: onnx.ModelProto, output: str, rewritten: onnx.ModelProto) -> set[str]:
    """The outputs of the nodes of `rewritten` that took over the work of the node that made `output`.

    The optimiser keeps the name of the last tensor of what it fuses, so this follows the graph to the names that last.
    """
    makers = {name: node for node in rewritten.graph.node for name in node.output}
    before = {name: node for node in broken.graph.node for name in node.output}
    if output not in makers:
        later = [name for node in broken.graph.node if output in node.input for name in node.output]
        return {name for item in later for name in heirs(broken, item, rewritten)}
    node = makers[output]
    # It also puts reshapes around what it makes, such as a Gemm.
    while (
        node.op_type in ("Reshape", "Transpose") and node.op_type != before[output].op_type and node.input[0] in makers
    ):
        node = makers[node.input[0]]
    return set(node.output)


def with_identities(model: onnx.ModelProto) -> onnx.ModelProto:
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in model.graph.node]
    del model.graph.node[:]
    for index, node in enumerate(nodes):
        name = node.output[0]
        node.output[0] += "_copy" * (index % 3 == 0)
        model.graph.node.append(node)
        if node.output[0] != name:
            model.graph.node.append(onnx.helper.make_node("Identity", [node.output[0]], [name]))
    return model


def commuted(model: onnx.ModelProto) -> onnx.ModelProto:
    for node in model.graph.node:
        if node.op_type in ("Add", "Mul"):
            node.input.reverse()
    return model


# Each takes a model and a scratch file beside its external data.
REWRITES: dict[str, Callable[[onnx.ModelProto, Path], onnx.ModelProto]] = {
    "renamed": lambda model, _: model,
    "with identities": lambda model, _: with_identities(model),
    "with identities, fused": lambda model, scratch: fused(with_identities(model), scratch),
    "commuted": lambda model, _: commuted(model),
    "commuted and fused": lambda model, scratch: fused(commuted(model), scratch),
    "lightly fused": lambda model, scratch: fused(model, scratch, "basic"),
    "fused": fused,
    "fused and laid out anew": lambda model, scratch: fused(model, scratch, "all"),
}


def within_a_branch(model: onnx.ModelProto) -> onnx.ModelProto:
    """All the nodes move into an If that every call takes, as those of a merged decoder do."""
    graph, make = model.graph, onnx.helper
    taken = make.make_graph(list(graph.node), "taken", [], [onnx.ValueInfoProto(name=x.name) for x in graph.output])
    nothing = [make.make_node("Constant", [], [f"no_{x.name}"], value_floats=[0.0]) for x in graph.output]
    other = make.make_graph(nothing, "other", [], [onnx.ValueInfoProto(name=node.output[0]) for node in nothing])
    for output in graph.output:
        output.name = f"whole_{output.name}"
    nodes = [
        make.make_node("Size", [graph.input[0].name], ["elements"]),
        make.make_node("Cast", ["elements"], ["has_elements"], to=onnx.TensorProto.BOOL),
        make.make_node("If", ["has_elements"], [x.name for x in graph.output], then_branch=taken, else_branch=other),
    ]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)
    return model
