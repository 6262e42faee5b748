# Copy this file into your project. In onnxprobe, scripts/single_file.py generates it from python/onnxprobe.
"""Saves, loads and records nested tensors in onnxprobe's format.

It needs numpy and onnx 1.20 or later. PyTorch and transformers are understood when present, never required.

    onnxprobe.save("inputs.onnx", {"ids": ids, "past": [key, value], "mask": None})
    inputs = onnxprobe.load("inputs.onnx")
    with onnxprobe.record(model, "calls"):
        model.generate(ids)
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

__all__ = ["Object", "Tensor", "load", "record", "save"]


# What a tree is made of: None, numbers, strings, arrays, lists, tuples and dicts, and the two classes here.


CACHE_FIELDS = ["key_cache", "value_cache"]
MAX_DEPTH = 256
LOSSLESS = "surrogateescape"  # for strings that are not UTF-8
PACKED_DTYPES = {21, 22, 23, 25, 26}  # the dtypes of 2 and 4 bits


class Tensor(np.ndarray[Any, Any]):
    """An array that was a PyTorch or C++ tensor, and is saved as one again."""


class Object(dict[Any, Any]):
    """The fields of an instance of the class called `name`."""

    def __init__(self, name: str, fields: Any = ()) -> None:
        super().__init__(fields)
        self.name = name

    def __repr__(self) -> str:
        return f"Object({self.name!r}, {super().__repr__()})"


def is_cache(value: Any) -> bool:
    named = isinstance(value, Object) and value.name == "DynamicCache"
    return named and list(value) == CACHE_FIELDS and all(isinstance(item, list) for item in value.values())


# From the user's types, PyTorch's among them, to a plain tree, and back to PyTorch's.


def to_plain(value: Any, copy: bool, where: tuple[Any, ...] = ()) -> Any:
    """The same tree made of None, numbers, strings, arrays, lists, tuples, dicts and Objects."""

    def refuse(reason: str) -> TypeError:
        return TypeError(f"cannot save {'.'.join(map(str, where)) or 'the value'}: {reason}")

    if len(where) > MAX_DEPTH:
        raise refuse(f"it is nested deeper than {MAX_DEPTH}, or contains itself")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise refuse(f"{value} does not fit int64")
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic | complex) or is_torch(value):
        try:
            array = _storable(_from_torch(value) if is_torch(value) else np.asanyarray(value))
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise refuse(str(error)) from error
        return array.copy() if copy else array
    if isinstance(value, list | tuple):
        items = [to_plain(item, copy, (*where, index)) for index, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    fields = _fields(value)
    if fields is None:
        raise refuse(f"the format has no place for a {type(value).__name__}")
    members = {key: to_plain(item, copy, (*where, key)) for key, item in fields.items()}
    if isinstance(value, Object):
        return Object(value.name, members)
    return members if type(value).__module__ in ("builtins", "collections") else Object(type(value).__name__, members)


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):  # transformers' ModelOutput too
        return value
    if hasattr(value, "self_attention_cache"):
        return {name: getattr(value, name) for name in ("self_attention_cache", "cross_attention_cache")}
    if type(value).__name__.endswith("Cache") and all(hasattr(x, "keys") for x in getattr(value, "layers", [None])):
        layers = value.layers if any(layer.keys is not None for layer in value.layers) else []
        return {"key_cache": [layer.keys for layer in layers], "value_cache": [layer.values for layer in layers]}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return vars(value) if hasattr(value, "__dict__") and not callable(value) else None


def _storable(array: NDArray[Any]) -> NDArray[Any]:
    """Strings become objects and numbers little-endian. Raises if ONNX has no such dtype."""
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError("its mask would be lost")
    if array.dtype.kind in "OSTU":
        if not all(isinstance(item, str | bytes) for item in array.flat):
            raise TypeError("an array of objects may only hold strings")
        return array.astype(object)
    array = array.astype(array.dtype.newbyteorder("<")) if array.dtype.byteorder == ">" else array
    helper.np_dtype_to_tensor_dtype(array.dtype)
    return array


def is_torch(value: Any) -> bool:
    return sys.modules.get("torch") is not None and isinstance(value, sys.modules["torch"].Tensor)


def _from_torch(tensor: Any) -> NDArray[Any]:
    torch = sys.modules["torch"]
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    name = str(tensor.dtype).removeprefix("torch.")
    if name.startswith(("bfloat", "float8")):  # onnx teaches numpy these names, but PyTorch will not hand them over
        return tensor.view(torch.int16 if tensor.itemsize == 2 else torch.uint8).numpy().view(name).view(Tensor)
    return tensor.numpy().view(Tensor)


def to_torch(value: Any) -> Any:
    import torch

    if isinstance(value, Tensor):
        if value.dtype == object or helper.np_dtype_to_tensor_dtype(value.dtype) in PACKED_DTYPES:
            return value  # PyTorch has no such dtype
        if value.dtype.name.startswith(("bfloat", "float8")):
            return torch.from_numpy(value.view(f"i{value.itemsize}")).view(getattr(torch, value.dtype.name))
        return torch.from_numpy(value)
    if isinstance(value, list | tuple):
        return type(value)(map(to_torch, value))
    if not isinstance(value, dict):
        return value
    members = {key: to_torch(item) for key, item in value.items()}
    if is_cache(value):
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(*members.values(), strict=True)):
            if keys is not None:
                cache.update(torch.as_tensor(keys), torch.as_tensor(values), layer)
        return cache
    return Object(value.name, members) if isinstance(value, Object) else members


# The names that the format gives to leaves: one segment for each container, then the kind of the leaf.


SEPARATOR = "___"
NUMBERS = {"bool": bool, "int": int, "float": float}


def _join(prefix: str, segment: str) -> str:
    return prefix + SEPARATOR + segment if prefix else segment


def named_leaves(value: Any, prefix: str, metadata: dict[str, str]) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(value, str):
        metadata[f"onnxprobe.type:{prefix}"] = "str"
        yield _join(prefix, "array"), np.array(value, dtype=object)
    elif isinstance(value, np.ndarray):
        yield _join(prefix, "tensor" if isinstance(value, Tensor) else "array"), value
    elif isinstance(value, int | float):
        kind = next(name for name, number in NUMBERS.items() if isinstance(value, number))
        yield _join(prefix, kind), np.array([value], dtype=kind if kind == "bool" else f"{kind}64")
    elif value is None:
        yield _join(prefix, "empty"), np.zeros(0)
    else:
        kind = "DynamicCache" if is_cache(value) else "dict" if isinstance(value, dict) else type(value).__name__
        if kind == "dict" and isinstance(value, Object):
            metadata[f"onnxprobe.type:{prefix}"] = value.name
        if not value:
            yield _join(prefix, f"{kind}.{SEPARATOR}empty"), np.zeros(0)
        spellings = _spellings(value) if isinstance(value, dict) else []
        for index, (key, item) in enumerate(value.items() if isinstance(value, dict) else enumerate(value)):
            dot = "." if index == len(value) - 1 else ""
            name = _join(prefix, f"{kind}{dot}_{spellings[index]}" if spellings else f"{kind}_{index}{dot}")
            if spellings and _exact_key(guess_key(spellings[index])) != _exact_key(key):
                metadata[f"onnxprobe.key:{name}"] = _exact_key(key)
            yield from named_leaves(item, name, metadata)


def _spellings(keys: Iterable[Any]) -> list[str]:
    plain = [f"(({','.join(map(str, key))}))" if isinstance(key, tuple) else str(key) for key in keys]
    reserved = set(plain)
    spellings: dict[str, None] = {}
    for position, text in enumerate(plain):
        if text in spellings or SEPARATOR in f"_{text}" or f"_{text}".endswith("_"):
            text = f"%{position}"
            while text in reserved:
                text = f"%{text}"
        spellings[text] = None
    return list(spellings)


def guess_key(text: str) -> Any:
    def guess(part: str) -> int | str:
        if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", part) and -(2**63) <= int(part) < 2**63:
            return int(part)
        return {"True": True, "False": False}.get(part, part)

    is_tuple = text.startswith("((") and text.endswith("))")
    return tuple(map(guess, text[2:-2].split(","))) if is_tuple else guess(text)


def _exact_key(key: Any, inner: bool = False) -> str:
    """`s2:12`, `i2:12`, `b4:True`, or `t` and the items. Raises TypeError for a key of another type."""
    tag = next((tag for tag, kind in zip("sbit", (str, bool, int, tuple), strict=True) if isinstance(key, kind)), None)
    if tag is None or (tag == "i" and not -(2**63) <= key < 2**63):
        raise TypeError(f"cannot save the key {key!r}: it is not a str, an int64, a bool or a tuple of those")
    text = "".join(_exact_key(item, True) for item in key) if tag == "t" else str(key)
    return f"t{text}" if tag == "t" and not inner else f"{tag}{len(text.encode())}:{text}"


def parse_exact_key(text: str) -> Any:
    rest, parts = text.removeprefix("t").encode(), []
    while rest:
        head, _, rest = rest.partition(b":")
        part, rest = rest[: int(head[1:])].decode(), rest[int(head[1:]) :]
        parts.append(part if head[:1] == b"s" else parse_exact_key(f"t{part}") if head[:1] == b"t" else guess_key(part))
    key = tuple(parts) if text.startswith("t") else parts[0]
    if _exact_key(key) != text:
        raise ValueError(f"malformed key {text!r}")
    return key


# Writing a tree to a file.


_OPSETS = {17: 19, 18: 19, 19: 19, 20: 19, 21: 21, 22: 21, 23: 23, 24: 24, 25: 25, 26: 25}  # of dtypes newer than 18
_IR_VERSIONS = {23: 11, 24: 12, 25: 13}  # of opsets that need more than 10


def save(path: str | os.PathLike[str], value: Any, *, external_above: int = 2**31 - 1) -> None:
    """Writes a tree of arrays, tensors, numbers, strings, None, containers and objects.

    A file that would exceed `external_above` bytes keeps its tensors in a second one, beside it. The previous file
    and its data stay whole until the new ones are complete. Raises TypeError for what the format cannot hold.
    """
    path = Path(path)
    metadata: dict[str, str] = {}
    leaves = dict(named_leaves(to_plain(value, copy=False), "", metadata))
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
    if not path.is_file() or not any(name.startswith(f"{path.name}.") for name in os.listdir(path.parent)):
        return set()
    try:
        tensors = onnx.ModelProto.FromString(path.read_bytes()).graph.initializer
    except DecodeError:
        return set()
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    return {path.with_name(name) for name in names if re.fullmatch(re.escape(path.name) + r"(\.\d+)?\.data", name)}


# Reading a tree from a file.


def load(path: str | os.PathLike[str], *, as_torch: bool = False) -> Any:
    """Reads a tree back. Raises ValueError, with the file's name, if it is not in our format.

    Tensors come back as `Tensor` and instances as `Object`. With `as_torch`, tensors are PyTorch's and a DynamicCache
    is transformers', so that the result can be passed to a model.
    """
    try:
        value = _Reader(Path(path)).read_all()
    except (DecodeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: not a readable file of nested tensors: {error}") from error
    return to_torch(value) if as_torch else value


class _Reader:
    def __init__(self, path: Path) -> None:
        model = onnx.ModelProto.FromString(path.read_bytes())
        self.path, self.position = path, 0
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
        return members if kind == "dict" and type_name is None else Object(type_name or kind, members)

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
        return np.array(numpy_helper.to_array(tensor))  # a copy, as protobuf's bytes are read-only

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


# Recording the calls of a PyTorch module.


@contextlib.contextmanager
def record(
    model: Any, folder: str | os.PathLike[str], *, activations: bool = False, limit: int | None = None
) -> Iterator[list[Path]]:
    """Saves each call of a PyTorch module, up to `limit`, as callN.inputs.onnx and callN.outputs.onnx.

    With `activations`, callN.activations.onnx maps each submodule's name to its output, in order of completion.
    Numbering goes on after the calls that `folder` already holds. Gives the list of the inputs files written.
    """
    recorder = _Recorder(Path(folder), limit, activations)
    with contextlib.ExitStack() as hooks:
        hooks.enter_context(model.register_forward_pre_hook(recorder.begin, with_kwargs=True, prepend=True))
        hooks.enter_context(model.register_forward_hook(recorder.end))
        for name, module in model.named_modules() if activations else ():
            if module is not model:
                hooks.enter_context(module.register_forward_hook(lambda _m, _a, out, n=name: recorder.note(n, out)))
        yield recorder.written


class _Recorder:
    def __init__(self, folder: Path, limit: int | None, with_activations: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        taken = (re.match(r"call([0-9]+)\.", file.name) for file in folder.iterdir())
        self.first = max((int(match[1]) + 1 for match in taken if match), default=0)
        self.folder, self.limit, self.with_activations = folder, limit, with_activations
        self.written: list[Path] = []
        self.inputs: Any = None  # None between calls
        self.activations: dict[str, Any] = {}
        self.seen: Counter[str] = Counter()

    def begin(self, _model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if self.limit is not None and len(self.written) >= self.limit:
            return
        args, kwargs = to_plain(args, copy=True), to_plain(kwargs, copy=True)
        looks_like_pair = [type(arg) for arg in args] == [tuple, dict]
        self.inputs = kwargs if not args else (args, kwargs) if kwargs or looks_like_pair else args
        self.activations, self.seen = {}, Counter()

    def note(self, name: str, output: Any) -> None:
        if self.inputs is not None:
            key = f"{name}#{self.seen[name]}" if self.seen[name] else name
            self.activations[key] = to_plain(output, copy=True, where=(key,))
            self.seen[name] += 1

    def end(self, _model: Any, _args: Any, output: Any) -> None:
        if self.inputs is None:
            return
        stem = f"call{self.first + len(self.written)}"
        if self.with_activations:
            save(self.folder / f"{stem}.activations.onnx", self.activations)
        output = to_plain(output, copy=False)
        for before, after in zip(_caches(self.inputs), _caches(output), strict=False):
            if not before["key_cache"]:  # a new cache has no layers yet, where an export takes empty ones
                before.update({name: [layer[..., :0, :] for layer in after[name]] for name in CACHE_FIELDS})
        save(self.folder / f"{stem}.outputs.onnx", output)
        save(self.folder / f"{stem}.inputs.onnx", self.inputs)  # last: its presence announces a whole recording
        self.written.append(self.folder / f"{stem}.inputs.onnx")
        self.inputs, self.activations = None, {}


def _caches(value: Any) -> list[Any]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return [value] if is_cache(value) else [cache for item in items for cache in _caches(item)]
