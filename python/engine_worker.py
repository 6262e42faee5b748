"""The script that runs an engine of this interpreter for onnxprobe: `python engine_worker.py openvino`."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

# The package beside this file gets a name of its own, because `onnxprobe` may be the user's copy of the single file.
# This also skips its __init__.py, so that a missing numpy or onnx can be reported.
_package = sys.modules["_onnxprobe_for_engines"] = ModuleType("_onnxprobe_for_engines")
_package.__path__ = [str(Path(__file__).resolve().with_name("onnxprobe"))]

if __name__ == "__main__":
    import_module(f"{_package.__name__}._engines").main(sys.argv[1])
