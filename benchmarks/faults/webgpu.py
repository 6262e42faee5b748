"""Bare ONNX Runtime on the WebGPU provider that scripts/webgpu.sh sets up."""

import functools
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import onnxruntime as ort

PACKAGE = "onnxruntime_ep_webgpu"


def enter() -> None:
    """Starts this program again through the script, unless it has the provider."""
    if importlib.util.find_spec(PACKAGE) is None:
        script = Path(__file__).resolve().parents[2] / "scripts" / "webgpu.sh"
        os.execv(script, [str(script), sys.executable, *sys.argv])


@functools.cache
def device() -> Any:
    ort.register_execution_provider_library("webgpu", importlib.import_module(PACKAGE).get_library_path())
    return next(device for device in ort.get_ep_devices() if "WebGpu" in device.ep_name)


def session(model: Path) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices([device()], {})
    return ort.InferenceSession(model, options)
