"""Checks ONNX exports against PyTorch, and saves, loads and records nested tensors.

It needs numpy and onnx 1.20 or later. PyTorch and transformers are understood when present, never required.

    print(onnxprobe.verify(module, "model.onnx", [x, y]))
    onnxprobe.assert_close(expected, actual, atol=1e-4)
    onnxprobe.save("inputs.onnx", {"ids": ids, "past": [key, value], "mask": None})
    with onnxprobe.record(model, "calls"):
        model.generate(ids)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:
    # The names are loaded on first use. A worker imports this package too, and must get far enough to report that
    # numpy or onnx is missing.
    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            api = import_module("._api", __name__)
            if name in ("__all__", *api.__all__):
                return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *import_module("._api", __name__).__all__]
