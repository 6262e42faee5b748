"""Saves, loads and records nested tensors in onnxprobe's format.

It needs numpy and onnx 1.20 or later. PyTorch and transformers are understood when present, never required.

    onnxprobe.save("inputs.onnx", {"ids": ids, "past": [key, value], "mask": None})
    inputs = onnxprobe.load("inputs.onnx")
    with onnxprobe.record(model, "calls"):
        model.generate(ids)
"""

from ._reading import load
from ._recorder import record
from ._tree import Object, Tensor
from ._writing import save

__all__ = ["Object", "Tensor", "load", "record", "save"]
