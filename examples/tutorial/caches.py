"""Importing this teaches torch.export the caches of transformers 5, as the lists of tensors that onnxprobe records."""

from collections.abc import Callable
from typing import Any

from torch.utils import _pytree as pytree
from transformers import DynamicCache, DynamicLayer, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions as Encoded


def register(kind: type, names: list[str], split: Callable[[Any], list[Any]], join: Callable[..., Any]) -> None:
    pytree.register_pytree_node(
        kind,
        lambda cache: (split(cache), None),
        lambda parts, _: join(*parts),
        serialized_type_name=f"transformers.{kind.__name__}",
        flatten_with_keys_fn=lambda cache: (list(zip(map(pytree.GetAttrKey, names), split(cache), strict=True)), None),
    )


def keys_and_values(cache: Any) -> list[Any]:
    return [[layer.keys for layer in cache.layers], [layer.values for layer in cache.layers]]


def cache_of(keys: list[Any], values: list[Any]) -> Any:
    """Without `update`, whose empty tensors the exporter would take for further inputs."""
    cache = DynamicCache()
    for key, value in zip(keys, values, strict=True):
        cache.layers.append(DynamicLayer())
        vars(cache.layers[-1]).update(keys=key, values=value, is_initialized=True)
    return cache


def both_halves(own: Any, cross: Any) -> Any:
    """As on every step but the first, the cross-attention cache counts as filled."""
    cache = EncoderDecoderCache(own, DynamicCache())
    cache.cross_attention_cache, cache.is_updated = cross, dict.fromkeys(range(len(cross.layers)), True)
    return cache


HALVES = ["self_attention_cache", "cross_attention_cache"]
register(DynamicCache, ["key_cache", "value_cache"], keys_and_values, cache_of)
register(EncoderDecoderCache, HALVES, lambda cache: [getattr(cache, name) for name in HALVES], both_halves)
# transformers has registered this one without the names of its fields, which torch.export needs.
pytree.SUPPORTED_NODES[Encoded] = pytree.SUPPORTED_NODES[Encoded]._replace(
    flatten_with_keys_fn=lambda encoded: ([(pytree.MappingKey(key), encoded[key]) for key in encoded], list(encoded))
)
