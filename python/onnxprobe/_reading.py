"""Reading a tree from a file."""

from __future__ import annotations

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from ._caches import refuse_lost_window
from ._conversion import to_torch
from ._names import NUMBERS, SEPARATOR, guess_key, parse_exact_key
from ._signature import SIGNATURE_KEY, with_named_tuples
from ._tree import LOSSLESS, MAX_DEPTH, PACKED_DTYPES, Object, Tensor


def load(path: str | os.PathLike[str], *, as_torch: bool = False) -> Any:
    """Reads a tree back. Raises ValueError, with the file's name, if it is not in our format.

    Tensors come back as `Tensor` and instances as `Object`. With `as_torch`, tensors are PyTorch's and a DynamicCache
    is transformers'. A recorded call also gets its other caches and its named tuples back, so that it can be passed to
    a model; ValueError says if that would go wrong.
    """
    try:
        reader = TreeReader(Path(path), Path(path).read_bytes())
        value = reader.read_all()
    except (DecodeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: not a readable file of nested tensors: {error}") from error
    if not as_torch:
        return value
    signature = reader.metadata.get(SIGNATURE_KEY)
    try:
        if signature is None:
            refuse_lost_window(value)
        value = to_torch(value, is_call=signature is not None or Path(path).name.endswith(".inputs.onnx"))
        return value if signature is None else with_named_tuples(value, signature)
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: cannot be restored for PyTorch: {error}") from error


class TreeReader:
    def __init__(self, path: Path, contents: Any, is_writable: bool = True) -> None:
        model = onnx.ModelProto.FromString(contents)
        self.path, self.position, self.is_writable = path, 0, is_writable
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self.nodes = {node.output[0]: node for node in model.graph.node}
        self.names = [output.name.split(SEPARATOR) for output in model.graph.output]
        if model.graph.input or not self.names:
            raise ValueError("it is an ordinary model" if self.names else "it has no outputs")
        if self.metadata.get("onnxprobe.layout") == "free":
            raise ValueError("it has the free names of MiniOnnxBuilder")
        if self.metadata.get("onnxprobe.version", "1") != "1":
            raise ValueError(f"it has version {self.metadata['onnxprobe.version']} of the format, and we read 1")

    def read_all(self) -> Any:
        value = self.read([])
        if self.position != len(self.names):
            raise ValueError(f"the output {SEPARATOR.join(self.names[self.position])!r} follows the last item")
        return value

    def segment_after(self, prefix: list[str]) -> str:
        """Empty once the names leave `prefix`: onnx-diagnostic drops a last None, and the closing dot with it."""
        if len(prefix) > MAX_DEPTH + 1:
            raise ValueError(f"it is nested deeper than {MAX_DEPTH}")
        inside = self.position < len(self.names) and self.names[self.position][: len(prefix)] == prefix
        return self.names[self.position][len(prefix)] if inside else ""

    def read(self, prefix: list[str]) -> Any:
        first = self.segment_after(prefix)
        type_name = self.metadata.get(f"onnxprobe.type:{SEPARATOR.join(prefix)}")
        if len(self.names[self.position]) == len(prefix) + 1:
            return self.leaf(first, type_name)
        kind = first.partition("_")[0].removesuffix(".")
        if kind not in ("list", "tuple", "dict", "DynamicCache", "StaticCache"):
            raise ValueError(f"{first!r} names no container")
        members: dict[Any, Any] = {}
        closed = first == f"{kind}."
        self.position += closed
        while not closed and (segment := self.segment_after(prefix)):
            head, _, spelling = segment.partition("_")
            exact = self.metadata.get(f"onnxprobe.key:{SEPARATOR.join([*prefix, segment])}")
            indexed = kind in ("list", "tuple")
            key = len(members) if indexed else guess_key(spelling) if exact is None else parse_exact_key(exact)
            if key in members or head.removesuffix(".") != kind:
                raise ValueError(f"the item {segment!r} repeats a key or does not belong in a {kind}")
            members[key] = self.read([*prefix, segment])
            closed = (segment if indexed else head).endswith(".")
        if kind in ("list", "tuple"):
            return list(members.values()) if kind == "list" else tuple(members.values())
        facts = dict(json.loads(self.metadata.get(f"onnxprobe.facts:{SEPARATOR.join(prefix)}", "{}")))
        return members if kind == "dict" and type_name is None else Object(type_name or kind, members, facts)

    def leaf(self, kind: str, type_name: str | None) -> Any:
        name = SEPARATOR.join(self.names[self.position])
        self.position += 1
        if kind not in ("empty", "array", "tensor", *NUMBERS):
            raise ValueError(f"the output {name!r} names no kind of leaf")
        if kind == "empty":
            return None
        array = self.evaluate(name)
        if kind in NUMBERS:
            return NUMBERS[kind](array.item())
        return array.item() if type_name == "str" else array.view(Tensor) if kind == "tensor" else array

    def evaluate(self, name: str) -> NDArray[Any]:
        node = self.nodes.get(name)
        if node is None or node.op_type == "Identity":
            return self.array(self.initializers[name if node is None else node.input[0]])
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        random = np.random.default_rng(int(given.get("seed", 0)))
        if node.op_type == "RandomNormal":
            values = random.normal(given.get("mean", 0.0), given.get("scale", 1.0), given["shape"])
        elif node.op_type == "RandomUniform":
            values = random.uniform(given.get("low", 0.0), given.get("high", 1.0), given["shape"])
        else:
            raise ValueError(f"the output {name!r} comes from a {node.op_type} node")
        return np.asarray(values, helper.tensor_dtype_to_np_dtype(given.get("dtype", TensorProto.FLOAT)))

    def array(self, tensor: TensorProto) -> NDArray[Any]:
        if tensor.data_type == TensorProto.STRING:
            texts = [text.decode(errors=LOSSLESS) for text in tensor.string_data]
            return np.array(texts, dtype=object).reshape(tensor.dims)
        if tensor.data_location == TensorProto.EXTERNAL:
            raw = self.external_bytes({entry.key: entry.value for entry in tensor.external_data})
            if tensor.data_type not in PACKED_DTYPES:
                dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
                return raw[: math.prod(tensor.dims) * dtype.itemsize].view(dtype).reshape(tensor.dims)
            tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=raw.tobytes())
        array = numpy_helper.to_array(tensor)
        return array.copy() if self.is_writable else array  # protobuf's bytes are read-only

    def external_bytes(self, place: dict[str, str]) -> NDArray[np.uint8]:
        file = (self.path.parent / place["location"]).resolve()
        # In a Hugging Face cache, the model and its data are both links into one folder.
        if not any(file.is_relative_to(folder) for folder in (self.path.parent.resolve(), self.path.resolve().parent)):
            raise ValueError(f"its data, {place['location']!r}, lies outside its folder")
        offset, size = int(place.get("offset", 0)), file.stat().st_size
        length = int(place.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise ValueError(f"it needs bytes {offset} to {offset + length} of {file.name}, which has {size}")
        return np.fromfile(file, np.uint8, length, offset=offset)
