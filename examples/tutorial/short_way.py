"""Exports a language model with its KV cache, and verifies it. Usage: short_way.py MODEL, a name or a folder."""

import runpy
import subprocess
import sys
from pathlib import Path

import caches  # noqa: F401
import onnx
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import onnxprobe

model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32, attn_implementation="eager").eval()
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1], padding_side="left")


def generate() -> None:
    for prompts in (["Rome is in", "One, two,"], ["A cat sat on the wall", "Hi there", "Water boils at"]):
        model.generate(**tokenizer(prompts, padding=True, return_tensors="pt"), max_new_tokens=3, do_sample=False)


with onnxprobe.record(model, "llama/calls") as calls:
    generate()
shapes = subprocess.check_output([sys.executable, "-m", "onnxprobe", "shapes", "llama/calls", "--format", "torch"])
Path("llama/shapes.py").write_bytes(shapes)

example = onnxprobe.load(calls[0], as_torch=True)
dynamic_shapes = runpy.run_path("llama/shapes.py")["dynamic_shapes"]
torch.onnx.export(model, (), "llama/model.onnx", kwargs=example, dynamic_shapes=dynamic_shapes, verbose=False)

print(onnxprobe.verify(model, "llama/model.onnx", generate))

# A slip that no test of shapes would show: the last layer's feed-forward part gets Tanh in place of Sigmoid.
broken = onnx.load("llama/model.onnx")
[node for node in broken.graph.node if node.op_type == "Sigmoid"][-1].op_type = "Tanh"
print(onnxprobe.verify(model, broken, "llama/calls"))
