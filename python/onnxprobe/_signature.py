"""What torch.export needs to know of a call beside its values: the parameters of `forward`, and the named tuples."""

from __future__ import annotations

import collections
import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any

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
