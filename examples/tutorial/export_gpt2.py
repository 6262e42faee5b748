"""Exports GPT-2 to gpt2/model.onnx with the shapes in gpt2/shapes.py. Usage: export_gpt2.py MODEL"""

import runpy
import sys

import torch
from decoder import Decoder

import onnxprobe

example = onnxprobe.load("gpt2/calls/call0.inputs.onnx", as_torch=True)
layers = range(len(example["past"]))
torch.onnx.export(
    Decoder(sys.argv[1]),
    (),
    "gpt2/model.onnx",
    kwargs=example,
    dynamic_shapes=runpy.run_path("gpt2/shapes.py")["dynamic_shapes"],  # from `onnxprobe shapes --format torch`
    output_names=["logits", *(f"present.{layer}.{role}" for layer in layers for role in ("key", "value"))],
    verbose=False,
)
