"""The names that the format gives to leaves: one segment for each container, then the kind of the leaf."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._tree import Object, Tensor, is_cache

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
