"""The README's Python example."""

import torch

import onnxprobe

module = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.Linear(16, 4)).eval()
torch.onnx.export(module, (torch.randn(2, 8),), "model.onnx", dynamic_shapes=[{0: "batch"}])

result = onnxprobe.verify(module, "model.onnx", [torch.randn(1, 8), torch.randn(5, 8)])
assert result, result  # on a failure, it names the guilty node and your line of code
