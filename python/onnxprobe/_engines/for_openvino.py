"""OpenVINO, in float32 unless an option says otherwise."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable

import numpy as np

from .worker import EngineError, Options, Source, Values, required_inputs, tensors_for

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # importing OpenVINO would report its use
import openvino as ov


def cause_of(error: Exception) -> str:
    """The message without the source files that it passed through."""
    return " ".join(re.sub(r"(Exception from|Check '.*?' failed at) \S+:\d+:", "", str(error)).split())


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
                request.infer(dict(enumerate(tensors)))
                results = [
                    tensor.str_data if tensor.element_type == ov.Type.string else np.array(tensor.data)
                    for tensor in request.output_tensors
                ]
            except RuntimeError as error:
                raise EngineError("run_failed", cause_of(error)) from error
            return {"outputs": dict(zip(outputs, results, strict=True))}

        return run
