"""OpenCV's DNN module, on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray

from .worker import EngineError, Options, Source, Values, refuse_option, required_inputs, tensors_for


def as_declared(output: NDArray[Any], declared: onnx.TypeProto.Tensor) -> NDArray[Any]:
    """OpenCV lacks some dtypes and ranks. Whatever would change a value is left, for the comparison to show."""
    if declared.HasField("shape"):
        shape = list(output.shape)
        while len(shape) > len(declared.shape.dim) and 1 in shape:
            shape.remove(1)
        output = output.reshape(shape) if len(shape) == len(declared.shape.dim) else output
    if not declared.elem_type:
        return output
    with np.errstate(all="ignore"):
        converted = output.astype(onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type))
    return converted if converted.dtype.kind == output.dtype.kind == "f" or (converted == output).all() else output


def failure(code: str, error: Any) -> EngineError:
    message = " ".join((error.err or str(error)).replace(">", " ").split())
    return EngineError("no_kernel" if "Can't create layer" in message else code, message)


class Engine:
    def __init__(self, options: Options) -> None:
        for key, value in options:
            if key == "threads":
                cv2.setNumThreads(int(value))
            elif (key, value) != ("provider", "cpu"):
                raise refuse_option("OpenCV", f"{key}={value}", "threads, and runs on the CPU")
        self.greeting: Values = {"name": "OpenCV", "version": cv2.__version__, "provider": "cpu"}

    def load(self, source: Source) -> Callable[[Values], Values]:
        assert isinstance(source.model, bytes)
        graph = source.graph()
        inputs, outputs = required_inputs(graph), {value.name: value.type.tensor_type for value in graph.output}
        try:
            net = cv2.dnn.readNetFromONNX(np.frombuffer(source.model, np.uint8))
        except cv2.error as error:
            raise failure("load_failed", error) from error

        def run(feeds: Values) -> Values:
            try:
                for name, tensor in zip(inputs, tensors_for(inputs, feeds), strict=True):
                    # A plain array of three axes would be taken for an image with channels.
                    net.setInput(cv2.Mat(tensor, wrap_channels=False), name)
                results = net.forward(list(outputs))
            except cv2.error as error:
                raise failure("run_failed", error) from error
            if any(result is None for result in results):
                raise EngineError("no_kernel", "OpenCV returns nothing for an output, as it does for an empty tensor")
            pairs = zip(outputs.items(), results, strict=True)
            return {"outputs": {name: as_declared(np.asarray(result), declared) for (name, declared), result in pairs}}

        return run
