"""Quantises a model with ONNX Runtime. Usage: to_int8.py IN OUT"""

import sys

import onnx
from onnxruntime.quantization import QuantType, quantize_dynamic

model = onnx.load(sys.argv[1])
del model.graph.value_info[:]  # the quantiser transposes weights, and then trips over their old shapes
quantize_dynamic(model, sys.argv[2], op_types_to_quantize=["MatMul"], weight_type=QuantType.QUInt8)
