"""The engines that the Python worker serves. Each module has a class `Engine`, as `worker.Engine` describes."""

import shlex
import sys
from importlib import import_module

# What pip installs for each engine, besides onnx. OpenVINO's only other dependency is its telemetry.
PACKAGES = {
    "onnxruntime": "onnxruntime",
    "openvino": "--no-deps openvino",
    "opencv": "opencv-python-headless",
    "reference": "onnx",
}


def serve(name: str) -> None:
    if name not in PACKAGES:
        print(f"@unavailable Python has no engine {name!r}\tchoose among {', '.join(PACKAGES)}")
        return
    package = "'onnx>=1.20'"
    try:
        worker = import_module(f"{__name__}.worker")
        package = PACKAGES[name]
        engine = import_module(f"{__name__}.for_{name}").Engine
    except ImportError as error:
        cause = f"{sys.executable} cannot run {name}: {' '.join(str(error).split())}"
        remedy = f"run `{shlex.quote(sys.executable)} -m pip install {package}`"
        print(f"\n@unavailable {cause}\t{remedy}, or name another interpreter with --python")
        return
    worker.serve(engine)
