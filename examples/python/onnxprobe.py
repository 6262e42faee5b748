# Copy this file into your project. In onnxprobe, scripts/single_file.py generates it from python/onnxprobe.
"""Checks ONNX exports against PyTorch, and saves, loads and records nested tensors.

It needs numpy and onnx 1.20 or later. PyTorch and transformers are understood when present, never required.

    print(onnxprobe.verify(module, "model.onnx", [x, y]))
    onnxprobe.assert_close(expected, actual, atol=1e-4)
    onnxprobe.save("inputs.onnx", {"ids": ids, "past": [key, value], "mask": None})
    with onnxprobe.record(model, "calls"):
        model.generate(ids)
"""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import errno
import html
import importlib
import inspect
import itertools
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from types import FrameType
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

__all__ = [
    "Error",
    "Object",
    "Result",
    "Tensor",
    "assert_close",
    "audit",
    "check",
    "compare",
    "decode",
    "get_include",
    "lint",
    "load",
    "locate",
    "precision",
    "record",
    "repair",
    "save",
    "verify",
]


# What a tree is made of: None, numbers, strings, arrays, lists, tuples and dicts, and the two classes here.


CACHE_FIELDS = ["key_cache", "value_cache"]
MAX_DEPTH = 256
LOSSLESS = "surrogateescape"  # for strings that are not UTF-8
NEWEST_DTYPE = 26  # by its number in ONNX; later ones may be packed in other ways
PACKED_DTYPES = {21, 22, 23, 25, 26}  # the dtypes of 2 and 4 bits


class Tensor(np.ndarray[Any, Any]):
    """An array that was a PyTorch or C++ tensor, and is saved as one again."""


class Object(dict[Any, Any]):
    """The fields of an instance of the class called `name`. `facts` are what a cache needs beside them."""

    def __init__(self, name: str, fields: Any = (), facts: dict[str, Any] | None = None) -> None:
        super().__init__(fields)
        self.name, self.facts = name, facts or {}

    def __repr__(self) -> str:
        return f"Object({self.name!r}, {super().__repr__()})"


def is_cache(value: Any) -> bool:
    named = isinstance(value, Object) and value.name == "DynamicCache"
    return named and list(value) == CACHE_FIELDS and all(isinstance(item, list) for item in value.values())


# The caches of transformers 4.46 and later: what is saved of them, and how they are made again.


_HALVES = ("self_attention_cache", "cross_attention_cache")
_PLAIN_LAYER, _SLIDING_LAYER = "DynamicLayer", "DynamicSlidingWindowLayer"
_KNOWN_LAYERS = {
    _PLAIN_LAYER, _SLIDING_LAYER, "CacheLayerMixin", "ChunkedSlidingLayer", "SlidingWindowLayer", "StaticLayer",
    "StaticSlidingWindowLayer",
}  # fmt: skip


def cache_fields(value: Any) -> Mapping[str, Any] | None:
    """None if it is no cache."""
    if hasattr(value, _HALVES[0]):
        return {name: getattr(value, name) for name in _HALVES}
    if not type(value).__name__.endswith("Cache"):
        return None
    for layer in getattr(value, "layers", None) or []:
        _require_keys_and_values_only(value, layer)
    if all(hasattr(layer, "keys") for layer in getattr(value, "layers", [None])):
        layers = value.layers if any(layer.keys is not None for layer in value.layers) else []
        return {"key_cache": [layer.keys for layer in layers], "value_cache": [layer.values for layer in layers]}
    if type(value).__name__ == "DynamicCache" and hasattr(value, "key_cache"):
        # Before 4.54 it holds two lists, with [] for a layer that is not filled yet.
        lists = {name: [None if isinstance(x, list) else x for x in getattr(value, name)] for name in CACHE_FIELDS}
        return {name: items if any(x is not None for x in items) else [] for name, items in lists.items()}
    return _own_attributes(value) if _is_saved_whole(value) else None


def _require_keys_and_values_only(cache: Any, layer: Any) -> None:
    """A hybrid cache has layers with convolution and recurrent states, and a quantised one hides its tensors."""
    kinds = [kind.__name__ for kind in type(layer).__mro__ if kind.__module__.startswith("transformers.")]
    states = [
        name
        for name, item in getattr(layer, "__dict__", {}).items()
        if name not in ("keys", "values") and _holds_floats(item)
    ]
    if states or any(kind not in _KNOWN_LAYERS for kind in kinds):
        lost = f", whose {', '.join(states)} would be lost" if states else ""
        raise TypeError(f"onnxprobe does not know the {type(layer).__name__} of this {type(cache).__name__}{lost}")


def _holds_floats(item: Any) -> bool:
    if isinstance(item, Mapping | list | tuple):
        return any(map(_holds_floats, item.values() if isinstance(item, Mapping) else item))
    return callable(getattr(item, "is_floating_point", None)) and item.is_floating_point()


def _is_saved_whole(value: Any) -> bool:
    """Whether it is a cache such as Mamba's, which is made again from its attributes."""
    kind = type(value)
    has_own_form = kind.__name__ == "DynamicCache" or hasattr(value, "layers") or hasattr(value, _HALVES[0])
    return kind.__module__.startswith("transformers.") and kind.__name__.endswith("Cache") and not has_own_form


def _own_attributes(cache: Any) -> dict[str, Any]:
    """The oldest caches are modules, whose hooks are no data."""
    module = sys.modules["torch"].nn.Module
    inherited = vars(module()) if isinstance(cache, module) else {}
    return {name: item for name, item in vars(cache).items() if name not in inherited}


def cache_facts(value: Any, fields: Mapping[Any, Any]) -> dict[str, Any]:
    """What it takes to make the cache again, beside its fields."""
    if _is_saved_whole(value):
        settings = [name for name, item in fields.items() if is_setting(item)]
        return {"module": type(value).__module__, "settings": settings}
    layers = getattr(value, "layers", []) if type(value).__name__ == "DynamicCache" else []
    facts = [_layer_facts(layer) for layer in layers]
    return {"layers": facts} if any(layer["class"] != _PLAIN_LAYER for layer in facts) else {}


def _layer_facts(layer: Any) -> dict[str, Any]:
    facts = {"class": type(layer).__name__}
    if facts["class"] == _SLIDING_LAYER:
        return {**facts, "window": int(layer.sliding_window), "seen": int(layer.cumulative_length)}
    return facts


def is_setting(value: Any) -> bool:
    """Whether it is a dtype or a device of PyTorch's, which are saved as their names."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.dtype | torch.device)


def restore_dynamic_cache(saved: Object) -> Any:
    import torch
    from transformers import cache_utils

    cache, layers = cache_utils.DynamicCache(), saved.facts.get("layers", [])
    for layer in layers:
        if layer["class"] not in (_PLAIN_LAYER, _SLIDING_LAYER) or not hasattr(cache_utils, layer["class"]):
            raise ValueError(f"its cache has a {layer['class']}, which cannot be restored with this transformers")
        cache.layers.append(getattr(cache_utils, layer["class"])(*[layer["window"]] if "window" in layer else []))
    for index, (keys, values) in enumerate(zip(*saved.values(), strict=True)):
        if keys is not None:
            cache.update(torch.as_tensor(keys), torch.as_tensor(values), index)
    for index, layer in enumerate(layers):
        if "seen" in layer:  # a sliding layer has dropped all but the last tokens that it saw
            cache.layers[index].cumulative_length = layer["seen"]
    return cache


class _UnrestoredCache(Object):
    """Its fields can be read, but a model that uses it as a cache is told why that fails."""

    def __getattr__(self, _: str) -> Any:
        name = vars(self).get("name")
        raise AttributeError(f"this holds only the fields of a {name}, which onnxprobe does not restore")

    def update(self, *arguments: Any, **named: Any) -> None:
        """A cache's takes keys and values, where a dict's takes one argument."""
        (self.__getattr__("update") if len(arguments) > 1 else super().update)(*arguments, **named)


def restore_argument(saved: Object) -> Any:
    """One of transformers' other caches or its outputs, as a model takes it; or else `saved`."""
    if saved.name == "EncoderDecoderCache" and not any(isinstance(half, Object) for half in saved.values()):
        return importlib.import_module("transformers.cache_utils").EncoderDecoderCache(*saved.values())
    if saved.name.endswith("Cache"):
        is_whole = str(saved.facts.get("module")).startswith("transformers.")
        return _restore_whole_cache(saved) if is_whole else _UnrestoredCache(saved.name, saved, saved.facts)
    outputs = sys.modules.get("transformers.modeling_outputs")
    kind = getattr(outputs, saved.name, None)
    return kind(**saved) if outputs and isinstance(kind, type) and issubclass(kind, outputs.ModelOutput) else saved


def _restore_whole_cache(saved: Object) -> Any:
    import torch

    try:
        kind = getattr(importlib.import_module(saved.facts["module"]), saved.name)
    except (AttributeError, ImportError) as error:
        raise ValueError(f"this transformers has no {saved.facts['module']}.{saved.name}") from error
    cache = object.__new__(kind)
    if isinstance(cache, torch.nn.Module):
        torch.nn.Module.__init__(cache)
    vars(cache).update(saved)
    for name in saved.facts["settings"]:
        is_dtype = saved[name].startswith("torch.")
        setattr(cache, name, getattr(torch, saved[name].removeprefix("torch.")) if is_dtype else torch.device("cpu"))
    return cache


def refuse_lost_window(arguments: Any) -> None:
    """Release 1.0 did not record a sliding window. The position of the new tokens gives such a cache away."""
    named = arguments[1] if isinstance(arguments, tuple) and len(arguments) == 2 else arguments
    named = named if isinstance(named, dict) else {}
    cache, position = named.get("past_key_values"), named.get("cache_position")
    if not isinstance(cache, Object) or cache.name != "DynamicCache" or cache.facts or position is None:
        return
    lengths = [keys.shape[-2] for keys in cache.get("key_cache", []) if keys is not None]
    if lengths and len(position) and min(lengths) < position[0]:
        raise ValueError(
            f"its cache holds {min(lengths)} of {position[0]} tokens, so it has a sliding window, "
            "which the file does not give; record the call again"
        )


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
        if isinstance(value, Object) and value.facts:
            metadata[f"onnxprobe.facts:{prefix}"] = json.dumps(value.facts)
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


def is_storable_key(key: Any) -> bool:
    if isinstance(key, tuple):
        return all(map(is_storable_key, key))
    return isinstance(key, str) or (isinstance(key, int) and -(2**63) <= key < 2**63)


def _exact_key(key: Any, inner: bool = False) -> str:
    """`s2:12`, `i2:12`, `b4:True`, or `t` and the items. Raises TypeError for a key of another type."""
    if not is_storable_key(key):
        raise TypeError(f"cannot save the key {key!r}: it is not a str, an int64, a bool or a tuple of those")
    tag = next(tag for tag, kind in zip("sbit", (str, bool, int, tuple), strict=True) if isinstance(key, kind))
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


# From the user's types, PyTorch's among them, to a plain tree, and back to PyTorch's.


def to_array(value: Any) -> NDArray[Any]:
    """A tensor, array or scalar as an array that the format can hold. It may share the value's memory."""
    return _storable(_from_torch(value) if is_torch(value) else np.asanyarray(value))


def copy_to_array(value: Any) -> NDArray[Any]:
    return to_array(value).copy()


class Converter:
    """Rebuilds a tree from None, numbers, strings, arrays, lists, tuples, dicts and Objects.

    `array` converts each tensor. What the format cannot hold raises TypeError. If `on_refusal` is given, it gets the
    message instead, and None takes the value's place.
    """

    def __init__(
        self, array: Callable[[Any], NDArray[Any] | None], on_refusal: Callable[[str], None] | None = None
    ) -> None:
        self.array, self.on_refusal = array, on_refusal
        self.unfinished: dict[int, Any] = {}  # by id: the containers being converted, and those that lead to a cycle
        self.cycles = 0

    def convert(self, value: Any, where: tuple[Any, ...] = ()) -> Any:
        if len(where) > MAX_DEPTH or id(value) in self.unfinished:
            self.cycles += 1
            return self.refuse(where, f"it is nested deeper than {MAX_DEPTH}, or contains itself")
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            return self.refuse(where, f"{value} does not fit int64")
        if value is None or isinstance(value, int | float | str):
            return value
        if is_setting(value):
            return str(value)
        try:
            if isinstance(value, np.ndarray | np.generic | complex) or is_torch(value):
                return self.array(value)
            fields = dict(enumerate(value)) if isinstance(value, list | tuple) else _fields(value)
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
            return self.refuse(where, str(error))
        if fields is None:
            return self.refuse(where, f"the format has no place for a {type(value).__name__}")
        if self.on_refusal and not all(map(is_storable_key, fields)):  # otherwise, naming the leaves refuses them
            return self.refuse(where, "the format has no place for one of its keys")

        self.unfinished[id(value)], cycles = value, self.cycles
        members = {key: self.convert(item, (*where, key)) for key, item in fields.items()}
        if self.cycles == cycles:  # entering a cycle again by every other path would take exponential time
            del self.unfinished[id(value)]
        return _container_like(value, fields, members)

    def refuse(self, where: tuple[Any, ...], reason: str) -> Any:
        message = f"cannot save {'.'.join(map(str, where)) or 'the value'}: {reason}"
        if self.on_refusal is None:
            raise TypeError(message)
        self.on_refusal(message)
        return None


def _container_like(value: Any, fields: Mapping[Any, Any], members: dict[Any, Any]) -> Any:
    if isinstance(value, list | tuple):
        return list(members.values()) if isinstance(value, list) else tuple(members.values())
    if isinstance(value, Object):
        return Object(value.name, members, value.facts)
    if type(value).__module__ in ("builtins", "collections"):
        return members
    return Object(type(value).__name__, members, cache_facts(value, fields))


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):  # transformers' ModelOutput too
        return value
    if (fields := cache_fields(value)) is not None:
        return fields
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
    if helper.np_dtype_to_tensor_dtype(array.dtype) > NEWEST_DTYPE:
        raise TypeError(f"onnxprobe does not know how ONNX stores {array.dtype}")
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


def to_torch(value: Any, is_call: bool = False) -> Any:
    """With `is_call`, the other classes of transformers that a model takes are restored too."""
    import torch

    if isinstance(value, Tensor):
        if value.dtype == object or helper.np_dtype_to_tensor_dtype(value.dtype) in PACKED_DTYPES:
            return value  # PyTorch has no such dtype
        if value.dtype.name.startswith(("bfloat", "float8")):
            return torch.from_numpy(value.view(f"i{value.itemsize}")).view(getattr(torch, value.dtype.name))
        return torch.from_numpy(value)
    if isinstance(value, list | tuple):
        return type(value)(to_torch(item, is_call) for item in value)
    if not isinstance(value, dict):
        return value
    members = {key: to_torch(item, is_call) for key, item in value.items()}
    if not isinstance(value, Object):
        return members
    saved = Object(value.name, members, value.facts)
    return restore_dynamic_cache(saved) if is_cache(saved) else restore_argument(saved) if is_call else saved


# Writing a tree to a file.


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


# What torch.export needs to know of a call beside its values: the parameters of `forward`, and the named tuples.


SIGNATURE_KEY = "onnxprobe.signature"
_STARS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def signature_text(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    try:
        parameters = list(inspect.signature(model.forward).parameters.values())
    except ValueError:  # TorchScript's methods have none
        parameters = []
    names = [_STARS.get(parameter.kind, "") + parameter.name for parameter in parameters]  # type: ignore[call-overload]
    return json.dumps({"parameters": names, "named_tuples": [*_named_tuples({**dict(enumerate(args)), **kwargs}, [])]})


def _named_tuples(value: Any, path: list[int | str]) -> Iterator[dict[str, Any]]:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        yield {"path": path, "name": type(value).__name__, "fields": value._fields}
    items = value.items() if isinstance(value, Mapping) else enumerate(value) if isinstance(value, list | tuple) else []
    for key, item in items:
        if isinstance(key, int | str):
            yield from _named_tuples(item, [*path, key])


def with_named_tuples(inputs: Any, signature: str) -> Any:
    """A recorded call, with each named tuple in its class if this program defines that, and else in a new one."""
    is_pair = isinstance(inputs, tuple) and [type(part) for part in inputs] == [tuple, dict]
    for named in reversed(json.loads(signature)["named_tuples"]):
        path = [int(isinstance(named["path"][0], str))] * is_pair + named["path"]
        inputs = _replaced(inputs, path, _named_tuple_class(named["name"], tuple(named["fields"])))
    return inputs


def _named_tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    kinds = [kind for base in tuple.__subclasses__() for kind in (base, *base.__subclasses__())]
    known = [kind for kind in kinds if (kind.__name__, getattr(kind, "_fields", None)) == (name, fields)]
    return known[-1] if known else collections.namedtuple(name, fields, rename=True)


def _replaced(tree: Any, path: list[Any], kind: Any) -> Any:
    if not path:
        return kind._make(tree)
    if isinstance(tree, tuple):
        return tuple(_replaced(item, path[1:], kind) if i == path[0] else item for i, item in enumerate(tree))
    tree[path[0]] = _replaced(tree[path[0]], path[1:], kind)
    return tree


# Reading a tree from a file.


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


# The memory limit of one recorded call.


class Budget:
    def __init__(self, limit: int) -> None:
        self.remaining = limit
        self.left_out = 0

    def keep(self, value: Any, *, copy: bool = True) -> NDArray[Any] | None:
        """The tensor as an array, or None if it exceeds what remains or the format cannot hold it."""
        try:
            size = value.numel() * value.element_size() if is_torch(value) else np.asarray(value).nbytes
            if size > self.remaining:
                self.left_out += 1
                return None
            array = to_array(value)
        except (KeyError, RuntimeError, TypeError, ValueError):
            return None
        self.remaining -= size
        return array.copy() if copy else array


# The user's line of code on whose behalf PyTorch or the recorder is running.


_OWN_NAME = __name__.removesuffix("._caller")  # the package, or the single file under whatever name it was given


def _user_frame() -> tuple[FrameType | None, int]:
    """The innermost frame outside PyTorch and onnxprobe, and how far above this function's frame it is."""
    frame, distance = inspect.currentframe(), 0
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not f"{module}.".startswith(("torch.", "contextlib.", f"{_OWN_NAME}._")) and module != _OWN_NAME:
            break
        frame, distance = frame.f_back, distance + 1
    return frame, distance


def user_source() -> str:
    """`file.py:LINE`, or nothing in a thread that runs none of the user's code."""
    frame, _ = _user_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def warn_user(message: str) -> None:
    warnings.warn(f"onnxprobe: {message}", stacklevel=_user_frame()[1])


# Where a tensor's elements lie in its storage, which says what a write to one view does to another.


# Slices and transposes need a few steps of NumPy's exact search. Beyond this many, views count as overlapping.
_OVERLAP_SEARCH_STEPS = 10_000


class Placement(NamedTuple):
    storage: int  # identifies the storage while it lives
    offset: int  # in bytes, as are the strides
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    item_size: int

    @staticmethod
    def of(tensor: Any) -> Placement | None:
        """None for a tensor without plain strides, such as a sparse or a nested one."""
        try:
            size = tensor.element_size()
            strides = tuple(stride * size for stride in tensor.stride())
            storage = tensor.untyped_storage()._cdata
            return Placement(storage, tensor.storage_offset() * size, tuple(tensor.shape), strides, size)
        except (RuntimeError, ValueError):
            return None

    def end(self) -> int:
        last = sum(max(length - 1, 0) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        return self.offset + last + self.item_size

    def within(self, memory: NDArray[np.uint8], dtype: Any = None) -> NDArray[Any]:
        """The same view of `memory`, which stands for the storage."""
        return np.ndarray(self.shape, dtype or f"V{self.item_size}", memory, self.offset, self.strides)

    def overlaps(self, other: Placement) -> bool:
        memory = self.stand_in(other)
        return np.may_share_memory(self.within(memory), other.within(memory), _OVERLAP_SEARCH_STEPS)

    def after_write(self, value: NDArray[Any], target: Placement, written: NDArray[Any]) -> NDArray[Any]:
        """What becomes of `value`, which lies here, when `written` is put at `target`."""
        memory = self.stand_in(target)
        self.within(memory, value.dtype)[...] = value
        target.within(memory, written.dtype)[...] = written
        return self.within(memory, value.dtype).view(type(value))

    def stand_in(self, other: Placement) -> NDArray[np.uint8]:
        """Room for both views. It costs no memory until it is written."""
        return np.empty(max(self.end(), other.end()), np.uint8)


# The log of a call's operators, and of the tensors that flow between them.


# Each call would store the whole model again, and its transposes. A node is found guilty without its weight, which only
# tells how that differs.
_WEIGHTS_SHARE, _LEAST_FOR_WEIGHTS = 32, 2**26


class Origin(NamedTuple):
    """Where an operator ran: the innermost submodule's name, and the user's line."""

    module: str
    source: str


class _Write(NamedTuple):
    target: Placement
    output: int  # the index of the writing operator's output
    origin: Origin


class _Sighting(NamedTuple):
    """What is known of a tensor. The reference is weak, so that the program frees its tensors as it always does."""

    tensor: weakref.ref[Any]
    latest_index: int
    placement: Placement | None
    writes_seen: int  # how many writes to its storage the value at that index includes


class OperatorLog:
    def __init__(self, model: Any, budget: Budget) -> None:
        self.budget = budget
        self.room_for_weights = max(budget.remaining // _WEIGHTS_SHARE, _LEAST_FOR_WEIGHTS)
        self.values: list[NDArray[Any] | None] = []
        self.names: list[str] = []
        self.steps: list[dict[str, Any]] = []
        self.sightings: dict[int, _Sighting] = {}  # by the tensor's id
        self.writes: defaultdict[int, list[_Write]] = defaultdict(list)  # by storage
        # Holding the tensors keeps their ids and storages from being reused.
        self.named = {
            id(tensor): (name, tensor) for name, tensor in (*model.named_buffers(), *model.named_parameters())
        }
        # For each parameter's storage: by index, the tensors in it whose values are not taken until the call ends.
        placements = map(Placement.of, model.parameters())
        self.borrowed: dict[int, dict[int, Any]] = {placement.storage: {} for placement in placements if placement}

    def read(self, tensor: Any) -> int:
        """The index of the tensor's present value."""
        sighting, placement = self.sightings.get(id(tensor)), Placement.of(tensor)
        if sighting is None or sighting.tensor() is not tensor or sighting.placement != placement:
            return self.add_tensor(tensor, self.named.get(id(tensor), ("",))[0])
        if placement is None or len(self.writes[placement.storage]) == sighting.writes_seen:
            return sighting.latest_index
        index = sighting.latest_index
        unseen = [
            write
            for write in self.writes[placement.storage][sighting.writes_seen :]
            if placement.overlaps(write.target)
        ]
        for write in unseen:
            before = index
            index = self.add_tensor(tensor) if write is unseen[-1] else self.replay(write, before, placement)
            self.add_step("write through a view", write.origin, [before, write.output], [index])
        self.note_sighting(tensor, index, placement)
        return index

    def replay(self, write: _Write, before: int, placement: Placement) -> int:
        """Adds the value that a tensor had between two writes, when nothing read it."""
        value, written = self.values[before], self.values[write.output]
        if value is None or written is None:
            self.budget.left_out += 1
            return self.add_value(None)
        return self.add_value(self.budget.keep(placement.after_write(value, write.target, written)))

    def before_writing(self, tensors: Iterable[Any]) -> None:
        """Copies what was borrowed from a parameter that is about to change."""
        for placement in map(Placement.of, tensors):
            borrowed = self.borrowed.get(placement.storage) if placement else None
            while borrowed:
                index, tensor = borrowed.popitem()
                self.values[index] = self.budget.keep(tensor)

    def add_operator(self, op: str, origin: Origin, inputs: list[int], results: list[Any], written: list[Any]) -> None:
        outputs = []
        for tensor in results + [tensor for tensor in written if not any(tensor is result for result in results)]:
            if any(tensor is target for target in written) and (placement := Placement.of(tensor)):
                self.writes[placement.storage].append(_Write(placement, len(self.values), origin))
            outputs.append(self.add_tensor(tensor))
        if inputs or outputs:  # the profiler's markers have neither
            self.add_step(op, origin, inputs, outputs)

    def add_step(self, op: str, origin: Origin, inputs: list[int], outputs: list[int]) -> None:
        indices = {"inputs": np.array(inputs, np.int64), "outputs": np.array(outputs, np.int64)}
        self.steps.append({"op": op, "module": origin.module, "source": origin.source, **indices})

    def add_tensor(self, tensor: Any, name: str = "") -> int:
        placement = Placement.of(tensor)
        if placement and placement.storage in self.borrowed:
            index = self.add_value(None, name)
            self.borrowed[placement.storage][index] = tensor.detach()  # a view of its own, which `t_` cannot reshape
        else:
            index = self.add_value(self.budget.keep(tensor), name)
        self.note_sighting(tensor, index, placement)
        return index

    def add_value(self, value: NDArray[Any] | None, name: str = "") -> int:
        self.values.append(value)
        self.names.append(name)
        return len(self.values) - 1

    def note_sighting(self, tensor: Any, index: int, placement: Placement | None) -> None:
        writes_seen = len(self.writes[placement.storage]) if placement else 0
        self.sightings[id(tensor)] = _Sighting(weakref.ref(tensor), index, placement, writes_seen)

    def finish(self) -> dict[str, Any]:
        """The log's part of the steps file. Parameters have a share of the budget: small ones first, views last."""
        borrowed = {index: tensor for tensors in self.borrowed.values() for index, tensor in tensors.items()}
        for index in sorted(borrowed, key=lambda index: (not self.names[index], borrowed[index].numel(), index)):
            self.room_for_weights -= borrowed[index].numel() * borrowed[index].element_size()
            if self.room_for_weights >= 0:
                self.values[index] = self.budget.keep(borrowed[index], copy=False)
        return {"tensors": self.values, "names": self.names, "operators": self.steps, "left_out": self.budget.left_out}


# Intercepting PyTorch's operators, in their finest ordinary steps.


_this_thread = threading.local()


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Hides the recorder's own operations from every recording."""
    previous, _this_thread.unobserved = getattr(_this_thread, "unobserved", False), True
    try:
        yield
    finally:
        _this_thread.unobserved = previous


@contextlib.contextmanager
def observing(log: OperatorLog, origin: Callable[[], Origin], failures: list[Exception]) -> Iterator[None]:
    """Logs this thread's operators. An error in doing so goes to `failures` and ends the log, but not the program."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils._python_dispatch import TorchDispatchMode

    had_mkldnn, had_fast_path = torch.backends.mkldnn.enabled, torch.backends.mha.get_fastpath_enabled()

    @contextlib.contextmanager
    def logging() -> Iterator[None]:
        try:
            with unobserved():
                yield
        except Exception as error:
            failures.append(error)

    class Observer(TorchDispatchMode):
        supports_higher_order_operators = True  # torch.cond and its like are one step each

        @classmethod
        def ignore_compile_internals(cls) -> bool:
            """Leaves torch.compile working. Without it, torch.cond cannot give its branches gradients."""
            return True

        def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = kwargs or {}
            if failures or getattr(_this_thread, "unobserved", False):
                return op(*args, **kwargs)
            operands = _tensors_in([args, kwargs])
            if _is_composite(op, operands):
                with self:
                    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
            with logging():
                inputs, written = [log.read(tensor) for tensor in operands], _written_by(op, args, kwargs)
                log.before_writing(written)
            with _mkldnn(had_mkldnn):  # convolutions and matrix products keep their fast kernels
                result = op(*args, **kwargs)
            if not failures:
                with logging():
                    log.add_operator(str(op), origin(), inputs, _tensors_in(result), written)
            return result

    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH), _mkldnn(False), Observer():  # mkldnn would run a whole LSTM as one step
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


@contextlib.contextmanager
def _mkldnn(enabled: bool) -> Iterator[None]:
    """Unlike torch.backends.mkldnn.flags, leaves the other settings alone."""
    import torch

    previous, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, enabled
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = previous


def _tensors_in(value: Any) -> list[Any]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return [value] if is_torch(value) else [tensor for item in items for tensor in _tensors_in(item)]


def _is_composite(op: Any, operands: list[Any]) -> bool:
    """Whether PyTorch defines `op` through other operators. Autograd expands those, but inference mode skips it."""
    import torch

    # Other kinds of tensor may have a kernel of their own for it.
    plain = (
        type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided and not x.is_nested
        for x in operands
    )
    return (
        isinstance(op, torch._ops.OpOverload)
        and torch._C._dispatch_has_kernel(op.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
        and all(plain)
    )


def _written_by(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The operands whose elements `op` changes. One such as `unsqueeze_` changes only a shape."""
    import torch

    if not isinstance(op, torch._ops.OpOverload) or torch.Tag.inplace_view in op.tags:
        return []
    parameters = op._schema.arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    return _tensors_in([given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write])


# One call of a model: what is gathered while it runs, and the files that it becomes.


# Protobuf makes two more copies of what goes into the file itself, which would triple the memory that a call takes.
_STEPS_EXTERNAL_ABOVE = 2**28


class Call:
    def __init__(
        self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any], memory: int, warn: Callable[[str], None]
    ) -> None:
        copies = Converter(copy_to_array).convert(args), Converter(copy_to_array).convert(kwargs)
        self.signature = signature_text(model, args, kwargs)  # second, since converting refuses a cycle
        args, kwargs = copies
        looks_like_pair = [type(arg) for arg in args] == [tuple, dict]
        self.inputs = kwargs if not args else (args, kwargs) if kwargs or looks_like_pair else args
        self.warn, self.budget, self.thread = warn, Budget(memory), threading.get_ident()
        self.training: dict[str, None] = {}  # an ordered set of names
        self.activations: dict[str, Any] = {}
        self.submodules: dict[str, Any] = {}
        self.completed: Counter[str] = Counter()
        # For each thread, the submodules that are running, outermost first, each with its entry of `submodules`.
        self.running: defaultdict[int, list[tuple[str, Any]]] = defaultdict(list)
        self.log: OperatorLog | None = None
        self.log_failures: list[Exception] = []
        self.observation = contextlib.ExitStack()

    def observe_operators(self, model: Any) -> None:
        """Until `observation` is closed."""
        self.log = OperatorLog(model, self.budget)
        self.observation.enter_context(observing(self.log, self.origin, self.log_failures))

    def origin(self) -> Origin:
        running = self.running[self.thread]
        return Origin(running[-1][0] if running else "", user_source())

    def enter_submodule(self, name: str, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        inputs = Converter(self.budget.keep, on_refusal=lambda _: None).convert((args, kwargs))
        self.running[threading.get_ident()].append((name, {"inputs": inputs, "training": bool(module.training)}))

    def complete_submodule(self, name: str, output: Any) -> None:
        key = f"{name}#{self.completed[name]}" if self.completed[name] else name
        self.completed[name] += 1
        converter = Converter(copy_to_array, lambda message: self.warn(f"{message}; the activations hold None instead"))
        self.activations[key] = converter.convert(output, (key,))
        self.submodules[key] = self.running[threading.get_ident()][-1][1]

    def leave_submodule(self, name: str) -> None:
        running = self.running[threading.get_ident()]
        if running and running[-1][0] == name:  # not so if an earlier hook raised before ours saw the entry
            running.pop()

    def write(self, stem: Path, output: Any, with_activations: bool) -> None:
        """Writes all the files `stem`.*.onnx, or leaves none."""
        try:
            self.write_files(stem, output, with_activations)
        except BaseException:
            for kind in ("inputs", "activations", "steps", "outputs"):  # the outputs file holds the number to the end
                for suffix in ("onnx.data", "onnx"):
                    Path(f"{stem}.{kind}.{suffix}").unlink(missing_ok=True)
            raise

    def write_files(self, stem: Path, output: Any, with_activations: bool) -> None:
        outputs = Converter(to_array).convert(output)
        for before, after in zip(_caches(self.inputs), _caches(outputs), strict=False):
            if not before["key_cache"]:  # a new cache has no layers yet, where an export takes empty ones
                before.update({name: [layer[..., :0, :] for layer in after[name]] for name in CACHE_FIELDS})
        facts = {SIGNATURE_KEY: self.signature}
        if self.training:
            facts["onnxprobe.training"] = "\n".join(self.training)
        if with_activations:
            write_tree(Path(f"{stem}.activations.onnx"), self.activations)
            write_tree(Path(f"{stem}.steps.onnx"), self.steps(output), external_above=_STEPS_EXTERNAL_ABOVE)
        write_tree(Path(f"{stem}.outputs.onnx"), outputs)
        write_tree(Path(f"{stem}.inputs.onnx"), self.inputs, facts=facts)  # last: it announces a whole recording

    def steps(self, output: Any) -> dict[str, Any]:
        if self.log_failures:
            self.warn(f"a call is recorded without its operators: {self.log_failures[0]!r}")
        if self.log is None or self.log_failures:
            return {"submodules": self.submodules}
        results: list[Any] = []
        Converter(results.append).convert(output)
        for tensor in filter(is_torch, results):
            self.log.read(tensor)  # returning a tensor reads it, so a last write through a view becomes a step
        return {"submodules": self.submodules, **self.log.finish()}


def _caches(value: Any) -> list[Any]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return [value] if is_cache(value) else [cache for item in items for cache in _caches(item)]


# Which modules compute something else in training mode than their export does.


# What PyTorch and transformers call the rate of the dropout that an attention module applies by itself.
_ATTENTION_DROPOUT_RATES = ("dropout", "attention_dropout", "dropout_p", "dropout_prob")


def depends_on_training(module: Any) -> bool:
    from torch import nn

    if isinstance(module, nn.modules.dropout._DropoutNd):
        return module.p > 0
    if isinstance(module, nn.modules.batchnorm._NormBase):  # batch and instance normalisation
        return module.track_running_stats
    if isinstance(module, nn.RNNBase):
        return module.dropout > 0 and module.num_layers > 1  # its dropout lies between layers
    if isinstance(module, nn.MultiheadAttention) or "Attention" in type(module).__name__:
        rates = (getattr(module, name, None) for name in _ATTENTION_DROPOUT_RATES)
        return any(isinstance(rate, int | float) and rate > 0 for rate in rates)
    return False


# Recording the calls of a PyTorch module, through hooks.


_NAMES_IN_A_WARNING = 3  # a model that was never put in eval mode has dozens


@contextlib.contextmanager
def record(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    activations: bool | Literal["operators"] = False,
    limit: int | None = None,
    memory: int = 2**31,
) -> Iterator[list[Path]]:
    """Saves each call of a PyTorch module, up to `limit`, as callN.inputs.onnx and callN.outputs.onnx.

    With `activations=True`, callN.activations.onnx maps each submodule's name to its output, in order of completion,
    and callN.steps.onnx holds the submodules' inputs. With "operators", the latter also holds every operator's result
    and source line. `memory` bounds the bytes of tensors in each steps file.

    `generate()` runs an encoder by itself. Such calls go into the subfolder "encoder".

    Numbering goes on after the calls that `folder` already holds, and several processes may record into it.
    Gives the list of the inputs files written. A call that cannot be recorded gives a warning, and the program
    goes on.
    """
    if activations not in (None, False, True, "operators"):
        raise ValueError(f'activations must be False, True or "operators", not {activations!r}')
    if not isinstance(memory, int | float) or not memory >= 0:
        raise ValueError(f"memory must be a number of bytes, such as 2**30, not {memory!r}")
    Path(folder).mkdir(parents=True, exist_ok=True)
    recorder = _Recorder(Path(folder), activations, limit, memory)
    with contextlib.ExitStack() as hooks:
        recorder.watch(model, hooks)
        if getattr(getattr(model, "config", None), "is_encoder_decoder", False) and hasattr(model, "get_encoder"):
            _EncoderRecorder(recorder).watch(model.get_encoder(), hooks)
        yield recorder.written


class _Recorder:
    def __init__(self, folder: Path, activations: bool | str, limit: int | None, memory: int) -> None:
        taken = (re.match(r"call([0-9]+)\.", file.name.lower()) for file in folder.glob("*"))
        self.next_number = max((int(match[1]) + 1 for match in taken if match), default=0)
        self.folder, self.activations, self.limit, self.memory = folder, activations, limit, memory
        self.written: list[Path] = []
        self.call: Call | None = None  # None between calls
        self.warned: set[str] = set()

    def watch(self, model: Any, hooks: contextlib.ExitStack) -> None:
        hooks.callback(self.drop_call)  # PyTorch runs no hook after a KeyboardInterrupt
        hooks.enter_context(
            model.register_forward_pre_hook(self.model_hook(self.begin), with_kwargs=True, prepend=True)
        )
        hooks.enter_context(model.register_forward_hook(self.model_hook(self.end)))
        hooks.enter_context(model.register_forward_hook(self.model_hook(self.leave), always_call=True))
        for name, module in model.named_modules() if self.activations else ():
            if hasattr(module, "_orig_mod") or getattr(module, "_compiled_call_impl", None):
                self.warn("what runs inside torch.compile is not recorded; record the uncompiled model")
            if module is not model:
                self.watch_submodule(name, module, hooks)

    def is_full(self) -> bool:
        return self.limit is not None and len(self.written) >= self.limit

    def model_hook(self, action: Callable[..., None]) -> Callable[..., None]:
        """Runs outside what torch.compile compiles. That is slow to import, so it is told only if it is in use."""
        import torch

        return torch.compiler.disable(self.guard(action)) if "torch._dynamo" in sys.modules else self.guard(action)

    def submodule_hook(self, action: Callable[..., None]) -> Callable[..., None]:
        """Does nothing in compiled code, since some of that, such as a branch of torch.cond, cannot be interrupted."""
        import torch

        guarded = self.guard(action)
        return lambda *arguments: None if torch.compiler.is_compiling() else guarded(*arguments)

    def guard(self, action: Callable[..., None]) -> Callable[..., None]:
        """Makes a hook whose failure costs the recording one call, and the program nothing."""

        def guarded(*arguments: Any) -> None:
            try:
                with unobserved():
                    action(*arguments)
            except Warning:  # the user has asked for warnings to be errors
                raise
            except Exception as error:
                self.drop_call()
                self.warn(f"a call is not recorded in {self.folder}: {type(error).__name__}: {error}")

        return guarded

    def watch_submodule(self, name: str, module: Any, hooks: contextlib.ExitStack) -> None:
        def enter(_module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            if self.call:
                self.note_training(self.call, [(name, module)])  # `forward` may have switched it
                self.call.enter_submodule(name, module, args, kwargs)

        def complete(_module: Any, _args: Any, output: Any) -> None:
            if self.call:
                self.call.complete_submodule(name, output)

        def leave(*_: Any) -> None:
            if self.call:
                self.call.leave_submodule(name)

        try:
            hooks.enter_context(
                module.register_forward_pre_hook(self.submodule_hook(enter), with_kwargs=True, prepend=True)
            )
        except RuntimeError as error:
            self.warn(f"some submodules are not recorded: {error}")  # those of TorchScript take no hooks
            return
        hooks.enter_context(module.register_forward_hook(self.submodule_hook(complete)))
        hooks.enter_context(module.register_forward_hook(self.submodule_hook(leave), always_call=True))

    def begin(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.drop_call()  # one that was interrupted
        if self.is_full():
            return
        if self.call:
            self.warn("a call is not recorded, because another thread's is under way")
            return
        self.call = Call(model, args, kwargs, self.memory, self.warn)
        self.note_training(self.call, model.named_modules())
        if self.activations == "operators":
            self.call.observe_operators(model)

    def end(self, model: Any, _args: Any, output: Any) -> None:
        call = self.drop_call()
        if call is None:
            return
        self.note_training(call, model.named_modules())
        stem = self.claim_stem()
        call.write(stem, output, bool(self.activations))
        self.next_number += 1
        self.written.append(Path(f"{stem}.inputs.onnx"))
        if call.budget.left_out:
            self.warn(f"memory={self.memory} leaves tensors out of the steps files; raise it, or use smaller inputs")

    def claim_stem(self) -> Path:
        """Whoever creates callN.outputs.onnx owns N, so other recorders and processes may share the folder."""
        while True:
            stem = self.folder / f"call{self.next_number}"
            try:
                Path(f"{stem}.outputs.onnx").touch(exist_ok=False)
                return stem
            except FileExistsError:
                self.next_number += 1

    def leave(self, *_: Any) -> None:
        self.drop_call()

    def drop_call(self) -> Call | None:
        """Stops watching this thread's call, if there is one, and returns it."""
        call = self.call
        if call is None or call.thread != threading.get_ident():
            return None
        self.call = None
        call.observation.close()
        return call

    def note_training(self, call: Call, modules: Iterable[tuple[str, Any]]) -> None:
        training = (
            name or "(the model itself)" for name, module in modules if module.training and depends_on_training(module)
        )
        if names := [name for name in training if name not in call.training]:
            call.training.update(dict.fromkeys(names))
            more = f" and {len(names) - _NAMES_IN_A_WARNING} more" if len(names) > _NAMES_IN_A_WARNING else ""
            shown = ", ".join(names[:_NAMES_IN_A_WARNING]) + more
            self.warn(f"training mode is on in {shown}, so an export will not match; call .eval() on the model first")

    def warn(self, message: str) -> None:
        """Once for each recording, however many calls give the same reason."""
        if message not in self.warned:
            self.warned.add(message)
            warn_user(message)


class _EncoderRecorder(_Recorder):
    """Records the calls of a model's encoder that are no part of a call of the model."""

    def __init__(self, whole: _Recorder) -> None:
        super().__init__(whole.folder / "encoder", whole.activations, whole.limit, whole.memory)
        self.whole, self.warned = whole, whole.warned

    def begin(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not self.whole.call and not self.whole.is_full():
            self.folder.mkdir(exist_ok=True)
            super().begin(model, args, kwargs)


# What a run of the tool gives: a result, or an error.


class Error(RuntimeError):
    """The job could not be done. `code`, `file`, `place`, `cause` and `remedy` are those of the tool's error."""

    def __init__(self, message: str, parts: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.code, self.file, self.place, self.cause, self.remedy = (
            (parts or {}).get(name) for name in ("code", "file", "place", "cause", "remedy")
        )


class Result:
    """A command's report. Each field of its JSON is an attribute, and `str()` gives its text.

    It is true only if its `verdict` is "match". It is false for "different", and for "inconclusive".
    """

    def __init__(self, json: dict[str, Any], text: str, html: str | None, exit_status: int) -> None:
        self.json, self.html, self.exit_status, self._text = json, html, exit_status, text

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("json", {})
        if name not in fields:
            raise AttributeError(f"this report has no field {name!r}, only {', '.join(fields)}")
        return fields[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.json]

    def __bool__(self) -> bool:
        return self.exit_status == 0

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        """For a notebook. The frame keeps the page's styles out of it."""
        if self.html is None:
            return f"<pre>{html.escape(self._text)}</pre>"
        return f'<iframe srcdoc="{html.escape(self.html)}" style="width:100%;height:40em;border:0"></iframe>'


# Temporary folders and runs of the tool that do not outlive this process, however it ends.


# It waits for the end of its input, which comes when every process that holds the pipe is gone.
_REMOVER = 'trap "" HUP INT TERM; read -r line; command -p rm -rf -- "$0"'
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Scratch:
    """A temporary folder for a `with` block. If this process is killed meanwhile, a shell removes the folder."""

    def __init__(self) -> None:
        with naming_full_folder():
            self.temporary = tempfile.TemporaryDirectory(prefix="onnxprobe-")
        self.folder = Path(self.temporary.name)
        self.remover = None
        if os.name == "posix":
            self.remover = subprocess.Popen(
                ["/bin/sh", "-c", _REMOVER, self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that it survives a signal to this process's group
            )

    def __enter__(self) -> Path:
        return self.folder

    def __exit__(self, *_: object) -> None:
        try:
            self.temporary.cleanup()
        finally:
            if self.remover:
                self.remover.kill()
                self.remover.communicate()

    def run(self, words: list[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[bytes]:
        """Runs the tool, which ends with this process or this call. The folder stays for as long as the tool does."""
        if not (self.remover and self.remover.stdin):
            return subprocess.run(words, capture_output=True, env=environment)
        watched, held = os.pipe()
        with open(watched, "rb"), open(held, "wb") as lifeline:
            tool = subprocess.Popen(
                words,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**environment, "ONNXPROBE_LIFELINE": str(watched)},
                pass_fds=(watched, self.remover.stdin.fileno()),
            )
            try:
                output, log = tool.communicate()
            except BaseException:
                lifeline.close()
                tool.communicate()
                raise
        return subprocess.CompletedProcess(words, tool.returncode, output, log)


@contextlib.contextmanager
def naming_full_folder() -> Iterator[None]:
    """For writes into the temporary folder: a lack of room there becomes the error that the tool gives for it."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        folder, cause = tempfile.gettempdir(), f"a temporary file cannot be written: {error.strerror}"
        remedy = "make room in this folder, or name another in TMPDIR"
        parts = {"code": "write_failed", "file": folder, "cause": cause, "remedy": remedy}
        raise Error(f"error[write_failed]: {folder}\n  cause:  {cause}\n  remedy: {remedy}", parts) from error


# Finding the onnxprobe tool, and running one of its commands on files or on values in memory.


def _wheel_prefix() -> Path | None:
    """Where a wheel keeps what CMake installs."""
    prefix = Path(str(resources.files(__package__)), "_prefix") if __package__ else None
    return prefix if prefix and prefix.is_dir() else None


def tool_path() -> str:
    prefix = _wheel_prefix()
    program = os.environ.get("ONNXPROBE_TOOL") or str(prefix / "bin" / "onnxprobe" if prefix else "onnxprobe")
    if found := shutil.which(program):
        return found
    remedy = "install the wheel, or name the built tool in ONNXPROBE_TOOL"
    parts = {"code": "not_found", "file": program, "remedy": remedy}
    raise Error(f"the tool {program!r} was not found; {remedy}", parts)


def tool_environment() -> dict[str, str]:
    """The tool's engines are those of this interpreter, unless the user has named another."""
    return {**os.environ, "ONNXPROBE_PYTHON": os.environ.get("ONNXPROBE_PYTHON") or sys.executable}


def get_include() -> str:
    """The folder that holds onnxprobe/onnxprobe.hpp, for a compiler's -I. Only a wheel has the headers."""
    prefix = _wheel_prefix()
    if prefix is None:
        raise Error("only a wheel holds the headers; a checkout has them in include/", {"code": "not_found"})
    return str(prefix / "include")


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


class Command:
    """The arguments of one run. Values in memory become files in a temporary folder, which `with` removes."""

    def __init__(self, name: str) -> None:
        self.words = [name]
        self.scratch = Scratch()
        self.folder = self.scratch.folder
        self.calls = 0

    def __enter__(self) -> Command:
        return self

    def __exit__(self, *_: object) -> None:
        self.scratch.__exit__()

    @naming_full_folder()
    def file(self, value: Any, name: str) -> str:
        """A path, a model or a tree of data, as a word of the command. A string is passed as it is."""
        if is_path(value):
            word = os.fspath(value)
            return word if isinstance(value, str) or not word.startswith("-") else os.path.join(".", word)
        path = self.folder / f"{name}.onnx"
        if isinstance(value, onnx.ModelProto):
            onnx.save(value, path)
        elif hasattr(type(value), "model_proto"):  # what torch.onnx.export returns
            value.save(path, external_data=True)
        else:
            save(path, value)
        return str(path)

    def inputs(self, given: Any) -> Iterator[str]:
        """A path, the inputs of one call, or a list of those."""
        for call in given if isinstance(given, list) else [given]:
            is_whole = is_path(call) or isinstance(call, Mapping | tuple)
            self.calls += 1
            yield self.file(call if is_whole else (call,), f"call{self.calls - 1}.inputs")

    def recordings(self, given: Any) -> Iterator[str]:
        """A path, a pair of inputs and outputs, or a list of those."""
        for call in given if isinstance(given, list) else [given]:
            if is_path(call):
                yield self.file(call, "")
            elif isinstance(call, tuple) and len(call) == 2 and not any(map(is_path, call)):
                self.file(call[1], f"call{self.calls}.outputs")
                yield from self.inputs(tuple(call[0]) if isinstance(call[0], list) else call[0])
            else:
                raise TypeError(f"a recording is a path or the pair (inputs, outputs), not this {type(call).__name__}")

    def flag_values(self, name: str, value: Any) -> Iterator[str]:
        if name == "inputs":
            yield from self.inputs(value)
        elif isinstance(value, Mapping):
            for position, (key, item) in enumerate(value.items()):
                several = isinstance(item, list | tuple | range)
                text = (":" if name == "range" else ",").join(map(str, item)) if several else item
                yield f"{key}={self.file(item, f'value{position}') if name == 'value' else text}"
        else:
            for item in value if isinstance(value, list | tuple) else [value]:
                yield os.fspath(item) if is_path(item) else str(item)

    def run(self, flags: Mapping[str, Any]) -> Result:
        reports = {"text": self.folder / "report.txt"}
        if self.words[0] != "lint":
            reports["html"] = self.folder / "report.html"
        given = {name: value for name, value in flags.items() if value is not None and value is not False}
        given = {**reports, **given, "json": True}
        for name, value in given.items():
            flag = "--" + name.replace("_", "-")
            self.words += [flag] if value is True else [f"{flag}={text}" for text in self.flag_values(name, value)]
        done = self.scratch.run([tool_path(), *self.words], tool_environment())
        if done.returncode not in (0, 1, 3):
            parts = json.loads(self.shown(done.stdout)).get("error") if done.returncode == 2 and done.stdout else None
            log = self.shown(done.stderr)  # lines of progress come before the message
            message = log[max(log.rfind("error["), 0) :]
            raise Error(message or f"the tool ended by signal {-done.returncode}", parts)
        pages = {name: self.shown(Path(given[name]).read_bytes()) for name in reports}
        return Result(json.loads(self.shown(done.stdout)), pages["text"], pages.get("html"), done.returncode)

    def shown(self, output: bytes) -> str:
        """Without the temporary folder, which is gone when the report is read."""
        return output.decode(errors="replace").replace(f"{self.folder}{os.sep}", "").rstrip()


# The tool's commands as functions.
#
# A model is a path, an onnx.ModelProto or what torch.onnx.export returns. Data is a path, or a tree that `save` takes.
# Keywords are the command's flags: `atol=1e-4`, `strict=True`, `max_kl={"logits": 0.01}`, `dim={"seq": [1, 4]}`.


def compare(expected: Any, actual: Any, *arguments: str, **flags: Any) -> Result:
    """Compares two trees of tensors, or the weights of two models."""
    return _run("compare", {"expected": expected, "actual": actual}, arguments, flags)


def assert_close(expected: Any, actual: Any, *arguments: str, **flags: Any) -> None:
    """Raises AssertionError, with the report of `compare`, unless the two match."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    result = compare(expected, actual, *arguments, **flags)
    if not result:
        raise AssertionError(f"the values differ\n{result}")


def check(model: Any, *recordings: Any, **flags: Any) -> Result:
    """Runs a model on recorded calls, and explains what differs. A recording is a path, or (inputs, outputs)."""
    with Command("check") as command:
        command.words += [command.file(model, "model")]
        command.words += [word for given in recordings for word in command.recordings(given)]
        return command.run(flags)


def lint(model: Any, *arguments: str, **flags: Any) -> Result:
    """Finds the mistakes that show in a model without running it."""
    return _run("lint", {"model": model}, arguments, flags)


def audit(model: Any, *arguments: str, **flags: Any) -> Result:
    """Tests a model against itself, on generated calls or on `inputs`."""
    return _run("audit", {"model": model}, arguments, flags)


def locate(reference: Any, candidate: Any, *arguments: str, **flags: Any) -> Result:
    """Names the nodes at which the candidate goes wrong. The reference is a model, or recorded activations."""
    return _run("locate", {"reference": reference, "candidate": candidate}, arguments, flags)


def precision(reference: Any, candidate: Any, *arguments: str, **flags: Any) -> Result:
    """Measures a quantised or float16 model on `inputs`, and names the nodes to keep precise."""
    return _run("precision", {"reference": reference, "candidate": candidate}, arguments, flags)


def repair(*models: Any, output: Any, **flags: Any) -> Result:
    """Writes a model that is right on the engine to the path `output`. A reference comes first, if there is one."""
    if len(models) not in (1, 2):
        raise TypeError(f"repair takes a model, or a reference and a model, but is given {len(models)}")
    return _run(
        "repair",
        dict(zip(["reference", "model"][-len(models) :], models, strict=True)),
        (),
        {"output": output, **flags},
    )


def _run(name: str, files: dict[str, Any], arguments: tuple[str, ...], flags: dict[str, Any]) -> Result:
    with Command(name) as command:
        command.words += [*(command.file(value, role) for role, value in files.items()), *map(str, arguments)]
        return command.run(flags)


# What a module does while `verify` calls it, and no export can follow.


@contextlib.contextmanager
def watching_autocast(module: Any) -> Iterator[list[str]]:
    """Gives a list that gains the dtype in which autocast computes, if it is on in any submodule."""
    import torch

    dtypes: list[str] = []

    def note(*_: Any) -> None:
        for device in ("cpu", "cuda"):
            if not dtypes and torch.is_autocast_enabled(device):
                dtypes.append(str(torch.get_autocast_dtype(device)).removeprefix("torch."))

    with contextlib.ExitStack() as hooks:
        for part in module.modules():
            if not isinstance(part, torch.jit.ScriptModule):  # those take no hooks
                hooks.enter_context(part.register_forward_pre_hook(note))
        yield dtypes


@contextlib.contextmanager
def watching_state(module: Any) -> Iterator[dict[str, None]]:
    """Gives an ordered set that gains the name of each buffer or attribute that a call changes."""
    changed: dict[str, None] = {}
    before: dict[str, Any] = {}

    def begin(*_: Any) -> None:
        before.update(_state_of(module))

    def end(*_: Any) -> None:
        changed.update({name: None for name, mark in _state_of(module).items() if before.get(name) != mark})

    with module.register_forward_pre_hook(begin), module.register_forward_hook(end):
        yield changed


def _state_of(module: Any) -> dict[str, Any]:
    """A tensor's version counts the writes to it."""
    items = dict(module.named_buffers())
    for prefix, part in module.named_modules():
        items |= {f"{prefix}.{name}".lstrip("."): item for name, item in vars(part).items()}
    marks = {name: item for name, item in items.items() if isinstance(item, int | float)}
    return marks | {name: (id(x), 0 if x.is_inference() else x._version) for name, x in items.items() if is_torch(x)}


# From a PyTorch module and its export to a verdict, and to the guilty node and line.


_ONLY_FOR_CHECK, _ONLY_FOR_LOCATE = {"max_opset", "text"}, {"dot", "repro"}
_AUTOCAST_SNR = 20  # in dB. The 8 bits of bfloat16 give about 45 in one layer, and a deep model loses some more


def verify(
    module: Any, model: Any, calls: Iterable[Any] | Callable[[], object] | str | os.PathLike[str], **flags: Any
) -> Result:
    """Checks that `model` is a faithful export of `module`, with no tolerance. If not, finds the node and the line.

    `calls` is a list of calls, each a tensor, a tuple of arguments, a dict of named ones or the pair (args, kwargs).
    It may also be a function that calls the module, as `generate` does, or a folder of recordings. Keywords are flags
    of `check` and `locate`.

    The result is that of `check`, with three more fields: `located` is the result of `locate`, and `culprit` and
    `source` are taken from it. They are None if no call gave wrong values.
    """
    if is_torch(calls) or isinstance(calls, Mapping | tuple):
        raise TypeError(f"calls must be a list; for one call, put this {type(calls).__name__} in a list")
    given = None if is_path(calls) or callable(calls) else list(calls)  # type: ignore[arg-type]
    flags = {"auto": True, **flags}
    with Scratch() as folder, watching_autocast(module) as autocast, watching_state(module) as changed:
        if is_path(calls):
            files: Any = calls
        else:
            run = calls if given is None else lambda: deque((_call(module, call) for call in given), maxlen=0)
            files = _record_all(module, folder / "calls", run)  # type: ignore[arg-type]
        checked = check(model, files, **_without(flags, _ONLY_FOR_LOCATE))
        if (
            autocast
            and not checked
            and (excused := _excused_by_autocast(checked, autocast[0], model, files, flags)) is not None
        ):
            return _joined(excused, None, folder)
        position = _call_to_trace(checked)
        if position is None:
            return _joined(checked, None, folder)

        def record_again(index: int, part: str, **options: Any) -> dict[str, Path]:
            name = checked.calls[index]["name"]
            call = load(name, as_torch=True) if given is None else given[index]
            _record_all(module, folder / part, lambda: _call(module, call), **options)
            return _renamed(folder / part, Path(name).name.partition(".")[0])

        traced = record_again(position, "traced", activations="operators")
        if changed and not compare(traced["outputs"], record_again(position, "repeated")["outputs"], atol=0, rtol=0):
            return _joined(_with_finding(checked, _state_finding(list(changed))), None, folder)
        if any(finding["code"] == "input-dependent" for finding in checked.findings):
            sound = record_again(_twin_of(checked, position), "sound", activations="operators", memory=0)
            both = check(model, sound["inputs"], traced["inputs"], **_without(flags, _ONLY_FOR_LOCATE))
            for finding in both.findings:
                if finding["code"] == "traced-branch":
                    checked = _with_finding(checked, finding)
        located = locate(traced["activations"], model, inputs=traced["inputs"], **_without(flags, _ONLY_FOR_CHECK))
        return _joined(checked, located, folder)


def _state_finding(names: list[str]) -> dict[str, Any]:
    listed = ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if names[3:] else "")
    return {
        "code": "module-state",
        "place": names[0],
        "message": f"a call changes the module's {listed}, and the same call then gives other outputs",
        "remedy": "an export keeps the values that it was traced with: make that state an input and an output",
        "undecided": False,
    }


def _with_finding(checked: Result, finding: dict[str, Any]) -> Result:
    """It takes the place of `input-dependent`, which says only that the cause is not known."""
    findings = [other for other in checked.findings if other["code"] != "input-dependent"]
    report, _, headline = (
        re.sub(r"finding\[input-dependent\].*\n.*\n\n|pattern: (.*\n)+?\n", "", str(checked)).rstrip().rpartition("\n")
    )
    text = f"{report}\nfinding[{finding['code']}]: {finding['message']}\n  remedy: {finding['remedy']}\n\n{headline}"
    return Result(
        {**checked.json, "findings": [*findings, finding], "lead": None}, text, checked.html, checked.exit_status
    )


def _twin_of(checked: Result, position: int) -> int:
    """A call that matches, with inputs of the same shapes if there is one."""

    def shapes(index: int) -> list[Any]:
        found: list[Any] = []
        Converter(lambda tensor: found.append(getattr(tensor, "shape", ()))).convert(load(checked.calls[index]["name"]))
        return found

    sound = [index for index, call in enumerate(checked.calls) if call["match"]]
    return next((index for index in sound if shapes(index) == shapes(position)), sound[0])


def _excused_by_autocast(checked: Result, dtype: str, model: Any, files: Any, flags: dict[str, Any]) -> Result | None:
    """An inconclusive result, if the outputs are as near as a module under autocast can be; else None."""
    loose = {**_without(flags, _ONLY_FOR_LOCATE), "min_snr": _AUTOCAST_SNR, "ignore_dtype": True}
    if not check(model, files, **loose):
        return None
    warning = {
        "code": "autocast",
        "place": "",
        "message": f"the module ran under autocast, whose rounding to {dtype} may explain the difference",
        "remedy": "switch autocast off while verifying, as the export has none; or give a gate, such as min_snr=30",
        "undecided": True,
    }
    fields = {"verdict": "inconclusive", "findings": [], "warnings": [*checked.warnings, warning]}
    text = f"undecided[autocast]: {warning['message']}\n  remedy: {warning['remedy']}\n\n"
    return Result({**checked.json, **fields}, text + "INCONCLUSIVE: a fault could hide in that rounding", None, 3)


def _without(flags: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if name not in names}


def _call(module: Any, call: Any) -> object:
    """On a copy, since a call may change its arguments, as it does a cache."""
    call = copy.deepcopy(call, {id(tensor): tensor.detach().clone() for tensor in _tensors_of_call(call)})
    if isinstance(call, tuple) and [type(part) for part in call] == [tuple, dict]:
        return module(*call[0], **call[1])
    if isinstance(call, Mapping):
        return module(**call)
    return module(*call if type(call) in (tuple, list) else [call])


def _tensors_of_call(value: Any) -> list[Any]:
    """deepcopy refuses a tensor that was computed with gradients, so these are copied beforehand."""
    found: list[Any] = []
    Converter(found.append, on_refusal=lambda _: None).convert(value)
    return list(filter(is_torch, found))


def _record_all(module: Any, folder: Path, run: Callable[[], object], **options: Any) -> list[Path]:
    """A call that is not recorded would go unchecked, so that is an error here."""
    import torch

    made: list[None] = []
    counter = module.register_forward_hook(lambda *_: made.append(None))
    with counter, torch.no_grad(), record(module, folder, **options) as written:
        run()
    if not made:
        message = "the module was never called; call it as module(x), not module.forward(x)"
        raise Error(message, {"code": "no_recordings"})
    if len(written) < len(made):
        message = f"only {len(written)} of {len(made)} calls could be recorded; the warnings say why"
        raise Error(message, {"code": "no_recording"})
    return written


def _renamed(folder: Path, call: str) -> dict[str, Path]:
    """So that `locate` names the call as `check` did. Gives the files by their kind, such as "inputs"."""
    kinds = {file.name.split(".")[1]: file for file in folder.glob("*.onnx")}
    return {kind: file.rename(folder / f"{call}.{kind}.onnx") for kind, file in kinds.items()}


def _call_to_trace(checked: Result) -> int | None:
    """The last call that gave wrong values: the first of a generation is often a special case."""
    wrong = [
        position
        for position, call in enumerate(checked.calls)
        if not call["match"] and not call.get("error") and call["finding"] != "empty-cross-cache"
    ]
    return wrong[-1] if wrong else None


def _joined(checked: Result, located: Result | None, folder: Path) -> Result:
    text = "\n\n".join(str(result) for result in (checked, located) if result is not None)
    for part in ("calls", "sound", "traced"):
        text = text.replace(f"{folder / part}{os.sep}", "")
    found = {name: None if located is None else located.json[name] for name in ("culprit", "source")}
    page = (checked if located is None else located).html
    result = Result({**checked.json, **found}, text, page, checked.exit_status)
    vars(result)["located"] = located
    return result


# Greedy decoding with a reference and a candidate, from text to text.


_USUAL_STEPS = 32  # as in the tool
_MOST_TEXTS_SHOWN = 4
_ONLY_FOR_DECODE = {"encoder", "html", "reference_encoder", "stop", "text"}


def decode(
    reference: Any, candidate: Any, prompt: Any = None, *, tokenizer: Any = None, steps: int | None = None, **flags: Any
) -> Result:
    """Generates tokens with both models, each on its own cache, and says where they part and whether that is a fault.

    `reference` is a model, a module that has `generate`, or a folder of recorded `generate()` calls, which needs no
    prompt. `prompt` is a text, token ids as [rows, tokens], a dict of inputs, a path, or a list of those. Keywords are
    the flags of `decode`.

    With a `tokenizer`, the report shows text, and each of its `sequences` gains `prompt_text`, `reference_text` and
    `candidate_text`. A text ends with the module's or the tokenizer's last token, unless `stop` names others.
    """
    module = reference if hasattr(reference, "generate") else None
    given = [] if prompt is None else prompt if isinstance(prompt, list) else [prompt]
    prompts = [_prompt_inputs(item, tokenizer) for item in given]
    flags = {"stop": _stop_tokens(module, tokenizer), **flags}
    with Command("decode") as command:
        for name in ("encoder", "reference_encoder"):
            if flags.get(name) is not None:
                flags[name] = command.file(flags[name], name)
        if module is not None:
            if not prompts:
                raise TypeError("a module needs a prompt to generate from")
            steps, reference = _USUAL_STEPS if steps is None else steps, command.folder / "calls"
            _record_all(module, reference, lambda: [_generate(module, inputs, steps) for inputs in prompts])
        else:
            flags = {"inputs": prompts or None, **flags}
        model = command.file(candidate, "candidate")
        command.words += [command.file(reference, "reference"), model]
        result = command.run({"steps": steps, **flags})
        if module is not None and result.wrong and result.wrong["model"]:
            result = _with_guilty_node(result, module, command, flags)
    return result if tokenizer is None else _with_texts(result, tokenizer)


def _prompt_inputs(prompt: Any, tokenizer: Any) -> Any:
    """A string is a text if there is a tokenizer, and else a path."""
    if isinstance(prompt, str) and tokenizer is not None:
        encoded = tokenizer.encode(prompt)
        return {"input_ids": np.array([getattr(encoded, "ids", encoded)], np.int64)}
    if isinstance(prompt, str) and not Path(prompt).exists():
        raise TypeError(f"the prompt {prompt!r} is no file; a text needs a tokenizer")
    if isinstance(prompt, int):
        raise TypeError("a list holds several prompts; give token ids as an array [rows, tokens]")
    return prompt if is_path(prompt) else dict(prompt) if isinstance(prompt, Mapping) else {"input_ids": prompt}


def _stop_tokens(module: Any, tokenizer: Any) -> Any:
    ends = getattr(getattr(module, "generation_config", None), "eos_token_id", None)
    return getattr(tokenizer, "eos_token_id", None) if ends is None else ends


def _generate(module: Any, inputs: Any, steps: int | None) -> None:
    import torch

    arguments = {
        name: torch.as_tensor(item, device=getattr(module, "device", None)) if isinstance(item, np.ndarray) else item
        for name, item in (load(inputs) if is_path(inputs) else inputs).items()
    }
    module.generate(**{"max_new_tokens": steps, "do_sample": False, "num_beams": 1, **arguments})


def _with_guilty_node(result: Result, module: Any, command: Command, flags: dict[str, Any]) -> Result:
    """Runs the wrong call again, with every operator recorded. The report names its files without their folder."""
    inputs, model = command.folder / result.wrong["call"], result.wrong["model"]
    model = model if Path(model).exists() else command.folder / model
    is_encoder = flags.get("encoder") is not None and Path(model).samefile(flags["encoder"])
    if is_encoder and inputs.parent.name != "encoder":
        return result
    part, traced = module.get_encoder() if is_encoder else module, command.folder / "traced"
    _record_all(part, traced, lambda: _call(part, load(inputs, as_torch=True)), activations="operators")
    files = _renamed(traced, inputs.name.partition(".")[0])
    try:
        located = locate(files["activations"], model, inputs=files["inputs"], **_without(flags, _ONLY_FOR_DECODE))
    except Error as error:
        if error.code not in ("nothing_matched", "unmatched_input", "unmatched_pattern"):
            raise
        note = f"the guilty node was not searched for: {error.cause}"
        fields = {**result.json, "notes": [*result.notes, note]}
        return Result(fields, f"{result}\n{note}", result.html, result.exit_status)
    found = str(located).replace(str(traced), "calls")
    text = re.sub(r"  node +to find it.*\n", "", str(result))
    page = re.sub(r"<tr><th>node</th>.*\n", "", result.html or "")
    page = page.replace("</body>", f"<h2>The guilty node</h2><pre>{html.escape(found)}</pre></body>")
    fields = {**result.json, "culprit": located.culprit, "located": located.json}
    return Result(fields, f"{text}\n\n{found}", page, result.exit_status)


def _with_texts(result: Result, tokenizer: Any) -> Result:
    for sequence in result.sequences:
        for part in ("prompt", "reference", "candidate"):
            sequence[f"{part}_text"] = tokenizer.decode(sequence[part])
    shown = sorted(result.sequences, key=lambda sequence: sequence["first_different_token"] is None)
    texts = "\n\n".join(_text_rows(sequence, tokenizer) for sequence in shown[:_MOST_TEXTS_SHOWN])
    page = (result.html or "").replace("</h1>\n", f"</h1>\n<pre>{html.escape(texts)}</pre>\n", 1)
    return Result(result.json, f"{texts}\n\n{result}".lstrip(), page, result.exit_status)


def _text_rows(sequence: dict[str, Any], tokenizer: Any) -> str:
    rows = [f"{part:<10} {sequence[f'{part}_text']!r}" for part in ("prompt", "reference", "candidate")]
    if (index := sequence["first_different_token"]) is not None:
        expected, actual = (tokenizer.decode([sequence[part][index]]) for part in ("reference", "candidate"))
        rows.append(f"{f'token {index}':<10} {expected!r} becomes {actual!r}")
    return "\n".join(rows)
