"""Where an export of SmolLM2 leaves PyTorch's text. Usage: decode_smollm2.py MODEL EXPORT.onnx."""

import sys

from transformers import AutoModelForCausalLM, AutoTokenizer

import onnxprobe

model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype="float32")
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
print(onnxprobe.decode(model, sys.argv[2], "The capital of France is", tokenizer=tokenizer, steps=16, max_kl=0.5))
