"""Pretrained models ported to NumPy as people port them, each with the slips that such ports have.

A port calls `tap(name, array)`, and asks `slips(name, layer)` whether to make a slip there.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]
Tap = Callable[[str, Array], None]
Slips = Callable[[str, int], bool]

erf = np.vectorize(math.erf, otypes=[np.float64])


def layer_norm(x: Array, weights: Weights, name: str, epsilon: float) -> Array:
    centred = x.astype(np.float32) - x.mean(-1, np.float32, keepdims=True)
    scaled = centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + np.float32(epsilon))
    return np.asarray(scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"], x.dtype)


def gelu(x: Array, by_tanh: bool) -> Array:
    wide = x.astype(np.float32)
    step = np.tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3)) if by_tanh else erf(wide / math.sqrt(2))
    return np.asarray(wide * (1 + step) / 2, x.dtype)


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def product(x: Array, weight: Array) -> Array:
    """Sums are taken in float32, as kernels for 16 bits take them."""
    return np.asarray(x.astype(np.float32, copy=False) @ weight.astype(np.float32, copy=False), x.dtype)


def bert(weights: Weights, inputs: Weights, tap: Tap, slips: Slips) -> None:
    """The whole sentence at once. Some taps are transposed or flat, and one is no tensor of the reference."""
    ids, heads = inputs["input_ids"][0], 12
    x = weights["embeddings.word_embeddings.weight"][ids] + weights["embeddings.token_type_embeddings.weight"][0]
    x = layer_norm(
        x + weights["embeddings.position_embeddings.weight"][: len(ids)], weights, "embeddings.LayerNorm", 1e-12
    )
    tap("embedded", x)
    for layer in range(6):
        prefix = f"encoder.layer.{layer}."

        def dense(x: Array, name: str, prefix: str = prefix, layer: int = layer) -> Array:
            weight = weights[f"{prefix}{name}.weight"]
            result = product(x, weight if name == "attention.output.dense" and slips("transposed", layer) else weight.T)
            return (
                result
                if name == "output.dense" and slips("no-bias", layer)
                else result + weights[f"{prefix}{name}.bias"]
            )

        q, k, v = (
            dense(x, f"attention.self.{name}").reshape(len(ids), heads, -1) for name in ("query", "key", "value")
        )
        tap("q", q)
        tap("k", k.reshape(len(ids), -1).T)
        tap("qkv", np.stack([q, k, v]))
        scale = math.sqrt(x.shape[1] if slips("scale", layer) else q.shape[2])
        attention = softmax(product(q.transpose(1, 0, 2), k.transpose(1, 2, 0)) / scale)
        tap("attention", attention)
        mixed = product(attention, v.transpose(1, 0, 2)).transpose(1, 0, 2).reshape(x.shape)
        tap("mixed", mixed.ravel())
        epsilon = 1e-3 if slips("epsilon", layer) else 1e-12
        x = layer_norm(
            x + dense(mixed, "attention.output.dense"), weights, f"{prefix}attention.output.LayerNorm", epsilon
        )
        tap("attended", x)
        hidden = gelu(dense(x, "intermediate.dense"), slips("gelu", layer))
        tap("hidden", hidden.T)
        x = layer_norm(x + dense(hidden, "output.dense"), weights, f"{prefix}output.LayerNorm", 1e-12)
        tap("block", x)


def gpt2(weights: Weights, inputs: Weights, tap: Tap, slips: Slips) -> None:
    """One token at a time, on a cache. The attention of one token is no tensor of the reference."""
    heads = 12
    caches: list[list[Array]] = [[] for _ in range(6)]
    for position, token in enumerate(inputs["input_ids"][0]):
        x = weights["transformer.wte.weight"][token] + weights["transformer.wpe.weight"][position]
        for layer, cache in enumerate(caches):
            prefix = f"transformer.h.{layer}."

            def dense(x: Array, name: str, prefix: str = prefix, layer: int = layer) -> Array:
                weight = weights[f"{prefix}{name}.weight"]
                result = product(x, weight.T if name == "attn.c_proj" and slips("transposed", layer) else weight)
                return (
                    result
                    if name == "mlp.c_proj" and slips("no-bias", layer)
                    else result + weights[f"{prefix}{name}.bias"]
                )

            normed = layer_norm(x, weights, f"{prefix}ln_1", 1e-5)
            tap("normed", normed)
            cache.append(dense(normed, "attn.c_attn").reshape(3, heads, -1))
            q, (_, k, v) = cache[-1][0], np.stack(cache, 2)
            tap("q", q)
            scale = math.sqrt(len(x) if slips("scale", layer) else q.shape[1])
            attention = softmax(product(k, q[..., None])[..., 0] / scale)
            tap("attention", attention)
            mixed = product(attention[:, None], v).ravel()
            tap("mixed", mixed)
            x = x + dense(mixed, "attn.c_proj")
            tap("attended", x)
            normed = layer_norm(x, weights, f"{prefix}ln_2", 1e-2 if slips("epsilon", layer) else 1e-5)
            hidden = gelu(dense(normed, "mlp.c_fc"), not slips("gelu", layer))
            tap("hidden", hidden)
            x = x + dense(hidden, "mlp.c_proj")
            tap("block", x)
        tap("last", product(layer_norm(x, weights, "transformer.ln_f", 1e-5), weights["transformer.wte.weight"].T))


def llama(weights: Weights, inputs: Weights, tap: Tap, slips: Slips) -> None:
    """SmolLM2, whose first token has activations in the ten thousands."""
    ids, width = inputs["input_ids"][0], 64
    angles = np.outer(np.arange(len(ids)), 1e5 ** (-np.arange(0, width, 2) / width))[:, None]
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    mask = np.triu(np.full((len(ids),) * 2, -np.inf, np.float32), 1)

    def norm(x: Array, name: str, epsilon: float = 1e-5) -> Array:
        return np.asarray(x / np.sqrt(np.square(x).mean(-1, keepdims=True) + epsilon) * weights[f"model.{name}.weight"])

    def rotated(x: Array) -> Array:
        first, second = np.split(x, 2, -1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

    x = weights["model.embed_tokens.weight"][ids]
    for layer in range(30):

        def dense(x: Array, name: str, layer: int = layer) -> Array:
            weight = weights[f"model.layers.{layer}.{name}_proj.weight"]
            return product(x, weight if name == "self_attn.o" and slips("transposed", layer) else weight.T)

        normed = norm(x, f"layers.{layer}.input_layernorm")
        tap("normed", normed)
        q, k, v = (dense(normed, f"self_attn.{name}").reshape(len(ids), -1, width) for name in "qkv")
        q[:], k[:] = rotated(q), rotated(k)
        tap("q", q)
        tap("k", k)
        scores = q.transpose(1, 0, 2) @ k.repeat(3, 1).transpose(1, 2, 0) / (24 if slips("scale", layer) else 8)
        mixed = (softmax(scores + mask) @ v.repeat(3, 1).transpose(1, 0, 2)).transpose(1, 0, 2).reshape(x.shape)
        tap("mixed", mixed)
        x = x + dense(mixed, "self_attn.o")
        tap("attended", x)
        normed = norm(x, f"layers.{layer}.post_attention_layernorm", 1e-1 if slips("epsilon", layer) else 1e-5)
        gate = dense(normed, "mlp.gate")
        hidden = gate * (1 + np.tanh(gate / 2)) / 2 * dense(normed, "mlp.up")
        tap("hidden", hidden)
        x = x + dense(hidden, "mlp.down")
        tap("block", x)
    tap("last", product(norm(x, "norm")[-1], weights["model.embed_tokens.weight"].T))
