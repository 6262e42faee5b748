"""Writing a tree to a file."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from ._conversion import Converter, to_array
from ._names import named_leaves
from ._tree import LOSSLESS, PACKED_DTYPES

_LARGEST_PROTOBUF = 2**31 - 1
_OPSETS = {17: 19, 18: 19, 19: 19, 20: 19, 21: 21, 22: 21, 23: 23, 24: 24, 25: 25, 26: 25}  # of dtypes newer than 18
_IR_VERSIONS = {23: 11, 24: 12, 25: 13}  # of opsets that need more than 10


def save(path: str | os.PathLike[str], value: Any, *, external_above: int = _LARGEST_PROTOBUF) -> None:
    """Writes a tree of arrays, tensors, numbers, strings, None, containers and objects.

    A file that would exceed `external_above` bytes keeps its tensors in a second one, beside it. The previous file
    and its data stay whole until the new ones are complete. Raises TypeError for what the format cannot hold.
    """
    write_tree(Path(path), Converter(to_array).convert(value), external_above=external_above)


def write_tree(
    path: Path, tree: Any, *, facts: dict[str, str] | None = None, external_above: int = _LARGEST_PROTOBUF
) -> None:
    """Saves a tree that is plain already. `facts` are further entries of the file's metadata."""
    metadata = dict(facts or {})
    leaves = dict(named_leaves(tree, "", metadata))
    model = _model_without_data(leaves, metadata)
    numeric = [pair for pair in zip(model.graph.initializer, leaves.values(), strict=True) if pair[1].dtype != object]
    old_data = _own_data_files(path)
    if model.ByteSize() + sum(array.nbytes + 16 for _, array in numeric) <= external_above:
        for tensor, array in numeric:
            tensor.raw_data = _raw(array).tobytes()
    else:
        names = (path.with_name(f"{path.name}.{n}.data" if n else f"{path.name}.data") for n in itertools.count())
        _write_external(next(name for name in names if not name.exists()), numeric)
    with _replacing(path) as file:
        file.write(model.SerializeToString())
    for data in old_data:
        data.unlink(missing_ok=True)


def write_in_place(path: Path, value: Any) -> int:
    """Writes over the start of a file that only one reader waits for, and copies no array. Returns the size."""
    metadata: dict[str, str] = {}
    leaves = dict(named_leaves(Converter(to_array).convert(value), "", metadata))
    model = _model_without_data(leaves, metadata)
    weights: list[Any] = []
    for tensor, array in zip(model.graph.initializer, leaves.values(), strict=True):
        data = [] if array.dtype == object else _field(TensorProto.RAW_DATA_FIELD_NUMBER, [_raw(array).data])
        weights += _field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, [tensor.SerializeToString(), *data])
    model.graph.ClearField("initializer")
    graph = _field(onnx.ModelProto.GRAPH_FIELD_NUMBER, [model.graph.SerializeToString(), *weights])
    model.ClearField("graph")
    pieces = [model.SerializeToString(), *graph]
    if sum(map(len, pieces)) > _LARGEST_PROTOBUF:
        path.unlink(missing_ok=True)
        save(path, value)
        return path.stat().st_size
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "wb") as file:
        return sum(map(file.write, pieces))


def _field(number: int, pieces: list[Any]) -> list[Any]:
    """The pieces as one field of a protobuf message, whose number is below 16."""
    head, size = bytearray([number << 3 | 2]), sum(map(len, pieces))
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return [bytes([*head, size]), *pieces]


def _model_without_data(leaves: dict[str, NDArray[Any]], metadata: dict[str, str]) -> onnx.ModelProto:
    model = onnx.ModelProto(producer_name="onnxprobe", graph=onnx.GraphProto(name="mini_model"))
    for name, array in leaves.items():
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = model.graph.initializer.add(name=f"t_{name}", data_type=dtype, dims=array.shape)
        if dtype == TensorProto.STRING:
            tensor.string_data.extend(s.encode(errors=LOSSLESS) if isinstance(s, str) else s for s in array.flat)
        model.graph.node.add(op_type="Identity", input=[f"t_{name}"], output=[name])
        model.graph.output.append(helper.make_tensor_value_info(name, dtype, array.shape))
    opset = max(_OPSETS.get(tensor.data_type, 18) for tensor in model.graph.initializer)
    model.opset_import.add(domain="", version=opset)
    model.ir_version = _IR_VERSIONS.get(opset, 10)
    if metadata:
        helper.set_model_props(model, {"onnxprobe.version": "1", **metadata})
    return model


def _raw(array: NDArray[Any]) -> NDArray[np.uint8]:
    if helper.np_dtype_to_tensor_dtype(array.dtype) in PACKED_DTYPES:
        return np.frombuffer(numpy_helper.from_array(np.asarray(array)).raw_data, np.uint8)
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    temporary = path.with_name(f".onnxprobe-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _write_external(path: Path, tensors: list[tuple[TensorProto, NDArray[Any]]]) -> None:
    with _replacing(path) as file:
        for tensor, array in tensors:
            if array.nbytes < 64:  # runtimes mishandle empty external tensors, and small ones gain nothing
                tensor.raw_data = _raw(array).tobytes()
                continue
            file.write(bytes(-file.tell() % (4096 if array.nbytes >= 65536 else 64)))
            place = {"location": path.name, "offset": file.tell(), "length": file.write(_raw(array).data)}
            tensor.data_location = TensorProto.EXTERNAL
            for key, entry in place.items():
                tensor.external_data.add(key=key, value=str(entry))


def _own_data_files(path: Path) -> set[Path]:
    """The data files that the model at `path` uses and that are named after it: others may be shared."""
    if not path.is_file() or not path.stat().st_size:
        return set()
    if not any(name.startswith(f"{path.name}.") for name in os.listdir(path.parent)):
        return set()
    try:
        tensors = onnx.ModelProto.FromString(path.read_bytes()).graph.initializer
    except DecodeError:
        return set()
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    return {path.with_name(name) for name in names if re.fullmatch(re.escape(path.name) + r"(\.\d+)?\.data", name)}
