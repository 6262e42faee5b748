"""Which nodes a reference cannot tell apart, worked out from graphs and from values."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .bare import Tensors

SAMPLES = 256
MASKED = 1e4  # Exporters write a mask as an infinity or as the lowest float, so values are clipped here.
SAME_VALUES = 1e-3  # of the largest sample; float32 exports of one model agree a hundred times better
QUANTISED = ("Conv", "MatMul", "Gemm")
QUANTISERS = ("QuantizeLinear", "DequantizeLinear")


def sketch(tensor: NDArray[Any]) -> NDArray[Any]:
    """The number of elements, and then a sample of them."""
    places = np.random.default_rng(0).integers(tensor.size, size=SAMPLES)
    return np.append(tensor.size, tensor.flat[places].astype(np.float64).clip(-MASKED, MASKED))


def sketches(tensors: Iterable[NDArray[Any]]) -> NDArray[Any]:
    return np.array([sketch(tensor) for tensor in tensors if tensor.size])


def shared_by_value(candidate: Tensors, reference: NDArray[Any]) -> set[str]:
    """The candidate's tensors whose elements, in whatever shape, are among the reference's sketches."""

    def is_shared(own: NDArray[Any]) -> bool:
        errors = np.abs(reference[reference[:, 0] == own[0], 1:] - own[1:]).max(axis=1)
        return bool((errors <= SAME_VALUES * np.abs(own[1:]).max()).any())

    return {name for name, tensor in candidate.items() if tensor.size and is_shared(sketch(tensor))}


def shared_by_name(candidate: onnx.GraphProto, reference: onnx.GraphProto) -> set[str]:
    """The tensors between the units of a converted or quantised model. Both tools keep the names of those."""
    shared = {name for node in reference.node for name in node.output}
    if any(node.op_type == "QuantizeLinear" for node in candidate.node):
        # A unit reaches from the dequantisers before an operator to the quantiser after it.
        shared |= {node.output[0] for node in candidate.node if node.op_type in QUANTISERS}
        restored = {node.output[0] for node in candidate.node if node.op_type == "DequantizeLinear"}
        operators = [node for node in candidate.node if node.op_type in QUANTISED and set(node.input[:2]) <= restored]
        shared -= {name for node in operators for name in [*node.input, *node.output]}
    return shared


def inseparable(graph: onnx.GraphProto, output: str, shared: set[str], floats: set[str]) -> set[str]:
    """The outputs of the node that makes `output`, and of those that no `shared` tensor separates from it.

    These are the nodes after it up to the next shared tensors, and those that compute the `floats` which they read.
    """
    makers = {name: node for node in graph.node for name in node.output}
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    group = set(makers[output].output)
    for node in graph.node:
        if any(name in group and name not in shared for name in node.input):
            group.update(node.output)
    for node in reversed(graph.node):
        if not group.isdisjoint(node.output):
            unseen = [name for name in node.input if name in floats and name not in shared]
            group.update(name for tensor in unseen for name in makers[tensor].output)
    # A quantiser and its dequantiser are one step.
    for node in graph.node:
        if node.op_type == "QuantizeLinear":
            pair = {node.output[0], *(reader.output[0] for reader in readers[node.output[0]])}
            if not group.isdisjoint(pair):
                group |= pair
    return group
