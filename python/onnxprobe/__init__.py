"""Checks ONNX exports against PyTorch, and saves, loads and records nested tensors.

It needs numpy and onnx 1.20 or later. PyTorch and transformers are understood when present, never required.

    print(onnxprobe.verify(module, "model.onnx", [x, y]))
    onnxprobe.assert_close(expected, actual, atol=1e-4)
    onnxprobe.save("inputs.onnx", {"ids": ids, "past": [key, value], "mask": None})
    with onnxprobe.record(model, "calls"):
        model.generate(ids)
"""

from ._commands import assert_close, audit, check, compare, lint, locate, precision, repair
from ._decode import decode
from ._reading import load
from ._recorder import record
from ._result import Error, Result
from ._taps import Taps
from ._tool import get_include
from ._tree import Object, Tensor
from ._verify import verify
from ._writing import save

__all__ = [
    "Error",
    "Object",
    "Result",
    "Taps",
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
