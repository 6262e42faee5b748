"""From the user's types, PyTorch's among them, to a plain tree, and back to PyTorch's."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from ._caches import cache_facts, cache_fields, is_setting, restore_argument, restore_dynamic_cache
from ._names import is_storable_key
from ._tree import MAX_DEPTH, NEWEST_DTYPE, PACKED_DTYPES, Object, Tensor, is_cache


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
