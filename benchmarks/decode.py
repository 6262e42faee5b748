"""`onnxprobe decode` of SmolLM2-135M in float32 against int4, with gates, as a multiple of decoding both models bare.

The bare time is that of loading each model in ONNX Runtime and decoding greedily, without starting Python. Both sides
use one thread. Then the memory: its peak for few and for many steps, beside what the caches themselves gain.
ONNXPROBE_TOOL names the tool. An argument, "time" or "memory", runs only that part.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from faults import bare
from faults.cache import cache_folder
from faults.tool import TOOL

PROMPT = np.array([[504, 3575, 282, 4649, 314]])  # The capital of France is
LAYERS, HEADS, HEAD_SIZE = 30, 3, 64
STEPS, MANY_STEPS, ROUNDS = 64, 256, 3
GATES = ["--max-kl", "1", "--min-top1", "0.5"]


def exported(name: str) -> Path:
    file = cache_folder() / "zoo" / name / "model.onnx"
    if not file.exists():
        sys.exit(f"{file} is missing: `./dev bench zoo` exports it")
    return file


def decode_bare(file: Path) -> list[int]:
    session = bare.session(file)
    names = [f"past_key_values.{layer}.{role}" for layer in range(LAYERS) for role in ("key", "value")]
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in names)]
    cache, new = [np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32)] * len(names), PROMPT
    tokens: list[int] = []
    for _ in range(STEPS):
        mask = np.ones((1, PROMPT.size + len(tokens)), np.int64)
        feeds = {"input_ids": new, "attention_mask": mask, **dict(zip(names, cache, strict=True))}
        logits, *cache = session.run(outputs, feeds)
        new = logits[:, -1:].argmax(-1)
        tokens.append(int(new[0, 0]))
    return tokens


def time_both(models: list[Path], command: list[str]) -> None:
    rounds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        tokens = [decode_bare(model) for model in models]
        middle = time.perf_counter()
        report = json.loads(subprocess.check_output([*command, "--steps", str(STEPS)]))
        rounds.append((middle - start, time.perf_counter() - middle))
        if [report["sequences"][0][side] for side in ("reference", "candidate")] != tokens:
            sys.exit("the tool's tokens are not those of the bare loop")
    ratio = statistics.median(own / plain for plain, own in rounds)
    seconds = statistics.median(plain for plain, _ in rounds)
    parting = report["first_different_token"]
    print(f"{STEPS} tokens, which part at token {parting}: {ratio:.2f} x bare ONNX Runtime's {seconds:.2f} s")


def peak_bytes(command: list[str]) -> list[int]:
    """The peak resident memory of the tool, and the sum of its workers', as Linux tells them."""
    peaks: dict[int, int] = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as tool:
        while tool.poll() is None:
            try:
                workers = Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split()
                for process in [tool.pid, *map(int, workers)]:
                    status = Path(f"/proc/{process}/status").read_text()
                    peaks[process] = 1024 * int(status.split("VmHWM:")[1].split()[0])
            except (OSError, IndexError):  # it has just ended
                pass
            time.sleep(0.02)
    if tool.returncode != 0:
        sys.exit(f"the tool's status is {tool.returncode}")
    return [peaks.pop(tool.pid), sum(peaks.values())]


def measure_memory(command: list[str]) -> None:
    few, many = (peak_bytes([*command, "--steps", str(steps)]) for steps in (STEPS, MANY_STEPS))
    cache = (MANY_STEPS - STEPS) * LAYERS * 2 * HEADS * HEAD_SIZE * 4
    print(f"from {STEPS} to {MANY_STEPS} tokens, one cache gains {cache / 2**20:.0f} MiB, and three are in use")
    for name, before, after in zip(["the tool", "its engines"], few, many, strict=True):
        gain = (after - before) / cache
        print(f"  {name}: {before / 2**20:.0f} MiB becomes {after / 2**20:.0f} MiB, a gain of {gain:.1f} caches")


def main() -> None:
    models = [exported("smollm2"), exported("smollm2-int4")]
    with tempfile.TemporaryDirectory() as folder:
        prompt = Path(folder, "prompt.npz")
        np.savez(prompt, input_ids=PROMPT)
        words = [TOOL, "decode", *models, "--inputs", prompt, *GATES, "--runtime-threads", 1, "--json"]
        command = [str(word) for word in words]
        if "memory" not in sys.argv[1:]:
            time_both(models, command)
        if "time" not in sys.argv[1:]:
            measure_memory(command)


if __name__ == "__main__":
    main()
