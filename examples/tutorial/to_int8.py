"""Quantises a model with ONNX Runtime. Usage: to_int8.py IN OUT [REPORT], to spare the nodes that a report keeps"""

import json
import sys
from pathlib import Path

import onnx
from onnxruntime.quantization import QuantType, quantize_dynamic

keep = json.loads(Path(sys.argv[3]).read_text())["keep"] if len(sys.argv) > 3 else []
model = onnx.load(sys.argv[1])
del model.graph.value_info[:]  # the quantiser transposes weights, and then trips over their old shapes
quantize_dynamic(
    model,
    sys.argv[2],
    op_types_to_quantize=["MatMul"],
    weight_type=QuantType.QUInt8,
    # It first turns each Gemm into a MatMul of this name.
    nodes_to_exclude=[*keep, *(f"{name}_MatMul" for name in keep)],
)
