"""The caches of transformers 4.46 and later: what is saved of them, and how they are made again."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from typing import Any

from ._tree import CACHE_FIELDS, Object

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
