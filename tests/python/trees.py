"""Seeded random trees, and a strict equality for them."""

import math
import random
import struct

import numpy as np
from onnx import helper

from onnxprobe import Object, Tensor

ALL_DTYPES = list(range(1, 27))
CLASSIC_DTYPES = [1, 2, 3, 5, 6, 7, 9, 10, 11]
BITS = {9: 1, 21: 4, 22: 4, 23: 4, 25: 2, 26: 2}
PLAIN_KEYS = ["a", "b", "past_key", "x.y", "é", "input ids"]
ODD_KEYS = [
    *["", "_", "a_", "_a", "__a", "a___b", "12", "012", "1_0", "-0", "True", "((a,b))", "(())", "%0", "%1", "a.", "\n"],
    *["9223372036854775808", "s1:x", 12, -3, -(2**63), True, False],
    *[("main", 0, "I"), (), ("",), ("a,b",), ("7", 7, True), ("a___b", "é"), ((1, "a"), (), 2)],
]


def random_array(rng, dtype):
    """Every bit pattern can occur, NaN payloads included."""
    shape = [rng.choice([0, 1, 2, 3, 3, 5]) for _ in range(rng.randrange(4))]
    count = math.prod(shape)
    if dtype == 8:
        return np.array([rng.choice(["", "text", "é\0\n"]) for _ in range(count)], dtype=object).reshape(shape)
    numpy_dtype = helper.tensor_dtype_to_np_dtype(dtype)
    raw = np.frombuffer(rng.randbytes(count * numpy_dtype.itemsize), np.uint8) & (2 ** BITS.get(dtype, 8) - 1)
    return raw.view(numpy_dtype).reshape(shape)


def random_tree(rng, depth=0):
    """Anything that the format holds."""
    kind = rng.randrange(11 if depth < 4 else 6)
    if kind < 3:
        array = random_array(rng, rng.choice(ALL_DTYPES))
        return array.view(Tensor) if kind == 0 else array
    if kind < 6:
        return rng.choice([None, True, False, 0, 2**63 - 1, -(2**63), 0.1, -0.0, math.nan, "", "a___b", "é"])
    items = [random_tree(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind < 8:
        return items if kind == 6 else tuple(items)
    if kind == 10 and rng.random() < 0.3:
        return Object("DynamicCache", {"key_cache": items, "value_cache": items[::-1]})
    members = dict(zip(rng.sample(PLAIN_KEYS + ODD_KEYS, len(items)), items, strict=True))
    return Object(rng.choice(["Output", "StaticCache"]), members) if kind == 10 else members


def random_classic_tree(rng, depth=0):
    """What onnx-diagnostic writes and reads back itself."""
    kind = rng.randrange(6 if depth < 3 else 3)
    if kind < 2:
        array = random_array(rng, rng.choice(CLASSIC_DTYPES))
        return array.view(Tensor) if kind == 0 else array
    if kind == 2:
        return rng.choice([True, -7, 0.125])
    items = [random_classic_tree(rng, depth + 1) for _ in range(rng.choice([0, 2, 3]))]  # it misreads [(x, y)]
    return [items, tuple(items), dict(zip(rng.sample(PLAIN_KEYS, len(items)), items, strict=True))][kind - 3]


def trees(make, count):
    return [make(random.Random(seed)) for seed in range(count)]


def fingerprint(value):
    """Equal only for trees of the same types, keys, order and bits."""
    if isinstance(value, np.ndarray):
        data = value.tolist() if value.dtype == object else value.tobytes()
        return type(value).__name__, value.dtype.name, value.shape, data
    if isinstance(value, dict):
        return getattr(value, "name", None), [(repr(key), fingerprint(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value).__name__, [fingerprint(item) for item in value]
    return struct.pack("d", value) if isinstance(value, float) else repr(value)
