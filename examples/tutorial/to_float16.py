"""Converts a model to float16 with ONNX Runtime's converter. Usage: to_float16.py IN OUT"""

import sys

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16

# The inputs and outputs become float16 too. The model was exported with its shapes, so they need no inference.
onnx.save(convert_float_to_float16(onnx.load(sys.argv[1]), disable_shape_infer=True), sys.argv[2])
