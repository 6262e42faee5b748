"""Writes the files of other tools that lie beside this script, with those tools."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import Comparator
from polygraphy.json import save_json
from safetensors.numpy import save_file

HERE = Path(__file__).parent

model = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["" : 17]> g (float[n,3] x) => (float[n,3] y) { y = Neg(x) }'
)
for name in ("neg.onnx", "neg.onnxtxt", "neg.txtpb", "neg.json"):
    onnx.save(model, HERE / name)
options = onnxruntime.SessionOptions()
options.optimized_model_filepath = str(HERE / "neg.ort")
onnxruntime.InferenceSession(HERE / "neg.onnx", options)

calls = [{"x": np.arange(3 * rows, dtype=np.float32).reshape(rows, 3) + 10 * rows} for rows in (1, 2, 3)]
runners = [OnnxrtRunner(SessionFromOnnx(str(HERE / "neg.onnx")), name=name) for name in ("first", "second")]
save_json(calls[:1], HERE / "one.inputs.json")
Comparator.run(runners[:1], data_loader=calls[:1]).save(HERE / "one.outputs.json")
save_json(calls, HERE / "three.inputs.json")
Comparator.run(runners[:1], data_loader=calls).save(HERE / "three.outputs.json")
Comparator.run(runners, data_loader=calls[:1]).save(HERE / "runners.json")
save_json([{"x": torch.zeros(1)}], HERE / "torch.json")

save_file({"b": np.float32([1, 2])}, HERE / "model-00001-of-00002.safetensors")
save_file({"a": np.int64([3]), "c": np.float32([4])}, HERE / "model-00002-of-00002.safetensors")
weight_map = {name: f"model-0000{shard}-of-00002.safetensors" for name, shard in (("c", 2), ("b", 1), ("a", 2))}
save_json({"metadata": {"total_size": 20}, "weight_map": weight_map}, HERE / "model.safetensors.index.json")

np.savez(HERE / "none.npz", x=np.zeros(1), mask=np.array(None))
