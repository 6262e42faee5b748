"""What a tree is made of: None, numbers, strings, arrays, lists, tuples and dicts, and the two classes here."""

from __future__ import annotations

from typing import Any

import numpy as np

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
