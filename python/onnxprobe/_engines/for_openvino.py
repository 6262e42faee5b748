"""OpenVINO, in float32 unless an option says otherwise."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from .worker import EngineError, Options, Source, Values, required_inputs, tensors_for

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # importing OpenVINO would report its use
import openvino as ov

FOREIGN_DTYPES = [
    (kind, helper.tensor_dtype_to_np_dtype(number))
    for kind, number in [
        (ov.Type.bf16, TensorProto.BFLOAT16),
        (ov.Type.f8e4m3, TensorProto.FLOAT8E4M3FN),
        (ov.Type.f8e5m2, TensorProto.FLOAT8E5M2),
    ]
]


def cause_of(error: Exception) -> str:
    """The message without the source files that it passed through."""
    return " ".join(re.sub(r"(Exception from|Check '.*?' failed at) \S+:\d+:", "", str(error)).split())


def with_type(array: Any) -> Any:
    """OpenVINO shows a dtype that NumPy lacks as another of its width, and would convert the numbers to that."""
    kind = next((kind for kind, dtype in FOREIGN_DTYPES if dtype == array.dtype), None)
    if kind is None:
        return array
    tensor = ov.Tensor(kind, ov.Shape(array.shape))
    tensor.data.view(array.dtype)[...] = array
    return tensor


def array_in(tensor: Any) -> Any:
    if tensor.element_type == ov.Type.string:
        return tensor.str_data
    dtype = next((dtype for kind, dtype in FOREIGN_DTYPES if kind == tensor.element_type), tensor.data.dtype)
    return np.array(tensor.data).view(dtype)


class Engine:
    def __init__(self, options: Options) -> None:
        self.core = ov.Core()
        self.config = dict(options)
        self.device = self.config.pop("provider", "cpu").upper()
        if "threads" in self.config:
            self.config["INFERENCE_NUM_THREADS"] = self.config.pop("threads")
        try:
            supported = self.core.get_property(self.device, "SUPPORTED_PROPERTIES")
        except RuntimeError as error:
            remedy = f"choose among {', '.join(self.core.available_devices).lower()}"
            raise EngineError("bad_argument", f"OpenVINO has no device {self.device!r}", remedy=remedy) from error
        for key in self.config.keys() - supported:
            remedy = "it takes the device's properties, such as INFERENCE_PRECISION_HINT"
            raise EngineError("bad_argument", f"OpenVINO has no option {key!r}", remedy=remedy)
        if "INFERENCE_PRECISION_HINT" in supported:  # by default, many processors compute in 16 bits
            self.config.setdefault("INFERENCE_PRECISION_HINT", "f32")
        version = ov.get_version().partition("-")[0]
        self.greeting: Values = {"name": "OpenVINO", "version": version, "provider": self.device.lower(), "files": True}

    def load(self, source: Source) -> Callable[[Values], Values]:
        graph = source.graph()
        inputs, outputs = required_inputs(graph), [output.name for output in graph.output]
        del graph
        try:
            compiled = self.core.compile_model(self.core.read_model(source.model), self.device, self.config)
        except Exception as error:
            lacks_operator = "No conversion rule found" in str(error)
            raise EngineError("no_kernel" if lacks_operator else "load_failed", cause_of(error)) from error
        # OpenVINO may drop a name, but keeps the order.
        if len(compiled.inputs) != len(inputs) or len(compiled.outputs) != len(outputs):
            raise EngineError("load_failed", "OpenVINO gives the model another number of inputs or outputs")
        request = compiled.create_infer_request()

        def run(feeds: Values) -> Values:
            tensors = tensors_for(inputs, feeds)
            try:
                request.infer(dict(enumerate(map(with_type, tensors))))
                results = list(map(array_in, request.output_tensors))
            except RuntimeError as error:
                raise EngineError("run_failed", cause_of(error)) from error
            return {"outputs": dict(zip(outputs, results, strict=True))}

        return run
