"""`onnxprobe locate` on all-MiniLM-L6-v2 with OpenVINO, as a multiple of loading and running it on both engines.

The baseline is one Python process, with its imports. When the engines agree, locate need not look at any node. So it is
also timed with a tolerance of 0, and with OpenVINO computing in bfloat16: both make it run every node on both engines.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from faults.cache import download
from faults.tool import TOOL

BARE = """
import sys, numpy, onnxruntime, openvino
feeds = dict(numpy.load(sys.argv[2]))
onnxruntime.InferenceSession(sys.argv[1]).run(None, feeds)
openvino.Core().compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feeds)
"""
MODES = {
    "the engines agree": ["--auto"],
    "a tolerance of 0": ["--atol", "0", "--rtol", "0"],
    "OpenVINO in bfloat16": ["--auto", "--engine-option", "INFERENCE_PRECISION_HINT=bf16"],
}
ROUNDS = 3


def seconds(*command: object) -> float:
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(done.stderr)
    return time.perf_counter() - start


def main() -> None:
    model = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = 1000 + 7 * np.arange(64, dtype=np.int64).reshape(2, 32)
    with tempfile.TemporaryDirectory() as folder:
        inputs = Path(folder, "inputs.npz")
        np.savez(inputs, input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))
        locate = [TOOL, "locate", model, model, "--inputs", inputs, "--engine", "openvino", "--python", sys.executable]
        commands = [[sys.executable, "-c", BARE, model, inputs], *([*locate, *flags] for flags in MODES.values())]
        rounds = [[seconds(*command) for command in commands] for _ in range(ROUNDS)]
    bare = statistics.median(times[0] for times in rounds)
    for index, mode in enumerate(MODES, 1):
        print(f"locate, {mode}: {statistics.median(times[index] / times[0] for times in rounds):.1f} x {bare:.2f} s")


if __name__ == "__main__":
    main()
