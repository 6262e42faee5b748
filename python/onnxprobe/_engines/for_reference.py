"""ONNX's own evaluator: slow, independent of every other engine, and true to float16."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import RuntimeImplementationError

from .worker import EngineError, Options, Source, Values, refuse_option


class Engine:
    def __init__(self, options: Options) -> None:
        for key, value in options:
            if key != "threads" and (key, value) != ("provider", "cpu"):
                raise refuse_option("ONNX's evaluator", f"{key}={value}", "none")
        self.greeting: Values = {
            "name": "onnx.reference",
            "version": onnx.__version__,
            "max_opset": onnx.defs.onnx_opset_version(),
            "max_ir_version": onnx.IR_VERSION,
        }

    def load(self, source: Source) -> Callable[[Values], Values]:
        assert isinstance(source.model, bytes)
        model = onnx.ModelProto.FromString(source.model)
        try:
            evaluator = ReferenceEvaluator(model)
        except (NotImplementedError, RuntimeImplementationError) as error:
            raise EngineError("no_kernel", str(error).partition("\n")[0]) from error
        optional = {value.name: None for value in model.graph.input if value.type.HasField("optional_type")}

        def run(feeds: Values) -> Values:
            given = {name: value for name, value in feeds.items() if value is not None}
            with np.errstate(all="ignore"):
                results = evaluator.run(None, {**optional, **given})
            return {"outputs": dict(zip(evaluator.output_names, results, strict=True))}

        return run
