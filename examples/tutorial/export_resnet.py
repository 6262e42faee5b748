"""Exports ResNet-18 to resnet/model.onnx with the shapes in resnet/shapes.py. Usage: export_resnet.py MODEL"""

import runpy
import sys

import torch
from resnet18 import pretrained

import onnxprobe

torch.onnx.export(
    pretrained(sys.argv[1]),
    (),
    "resnet/model.onnx",
    kwargs=onnxprobe.load("resnet/calls/call0.inputs.onnx", as_torch=True),
    dynamic_shapes=runpy.run_path("resnet/shapes.py")["dynamic_shapes"],  # from `onnxprobe shapes --format torch`
    output_names=["logits"],
    verbose=False,
)
