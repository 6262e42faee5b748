"""The script that `onnxprobe eval` starts. A driver of your own imports `serve` from here."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

# The package beside this file gets a name of its own, because `onnxprobe` may be the user's copy of the single file.
# This also skips its __init__.py, so that `serve` can report a missing numpy or onnx.
_package = sys.modules["_onnxprobe_for_export"] = ModuleType("_onnxprobe_for_export")
_package.__path__ = [str(Path(__file__).resolve().with_name("onnxprobe"))]
serve = import_module(f"{_package.__name__}.export_driver").serve

if __name__ == "__main__":
    serve()
