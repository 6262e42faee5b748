"""Quantises the weights of a model's MatMuls to 4 bits with ONNX Runtime. Usage: to_int4.py IN OUT"""

import logging
import sys

import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

logging.disable(logging.INFO)  # it writes a line for each node
quantizer = MatMulNBitsQuantizer(onnx.load(sys.argv[1]), block_size=32)
quantizer.process()
quantizer.model.save_model_to_file(sys.argv[2])
