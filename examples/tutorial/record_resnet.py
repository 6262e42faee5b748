"""Records three calls of ResNet-18 in resnet/calls, with each operator. Usage: record_resnet.py MODEL"""

import sys

import torch
from resnet18 import pretrained

import onnxprobe

model = pretrained(sys.argv[1])
torch.manual_seed(0)
with torch.no_grad(), onnxprobe.record(model, "resnet/calls", activations="operators"):
    for batch, height, width in [(2, 96, 128), (1, 224, 224), (3, 64, 96)]:
        blobs = torch.randn(batch, 3, 8, 8)  # stands in for your own pictures
        model(image=torch.nn.functional.interpolate(blobs, (height, width), mode="bilinear"))
