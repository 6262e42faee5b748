"""Runs the tool, and keeps the files of a trial."""

import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

TOOL = Path(os.environ.get("ONNXPROBE_TOOL", Path(__file__).resolve().parents[2] / "build" / "onnxprobe")).resolve()
ONE_THREAD = ["--threads", "1", "--runtime-threads", "1"]
PATIENCE = 300  # seconds, after which a run counts as a crash

# A child starts with the peak memory of its parent, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss // 1024, file=sys.stderr)
"""


@dataclass
class Measured:
    status: int
    output: str
    cpu_seconds: float
    peak_mib: int  # of the largest process, with the files that it maps


def measured(command: list[object]) -> Measured:
    done = subprocess.run([sys.executable, "-S", "-c", MEASURE, *map(str, command)], capture_output=True, text=True)
    status, seconds, mib = done.stderr.split()
    return Measured(int(status), done.stdout, float(seconds), int(mib))


def level_flags(level: str) -> list[str]:
    return [] if level == "all" else ["--optimize", level]


def report_of(command: list[str]) -> tuple[dict[str, Any], float]:
    """The JSON, or only an `error` if the tool gave no verdict, and the CPU seconds that it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    try:
        done = subprocess.run([*command, "--json"], capture_output=True, text=True, timeout=PATIENCE)
        failure = {"error": f"exit status {done.returncode}: {(done.stderr or done.stdout).strip()[:300]}"}
        report = json.loads(done.stdout) if done.returncode in (0, 1, 3) and done.stdout else failure
    except subprocess.TimeoutExpired:
        report = {"error": f"no answer in {PATIENCE} s"}
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return report, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def kept(command: list[str], candidate: Path, copy: Path) -> str:
    """Copies the candidate with its inputs, and its weights once for a folder. Returns the command for the copy."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    tensors = onnx.load(candidate, load_external_data=False).graph.initializer
    for name in {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}:
        if not copy.with_name(name).exists():
            shutil.copy(candidate.with_name(name), copy.with_name(name))
    moves = {str(candidate.with_suffix(suffix)): str(copy.with_suffix(suffix)) for suffix in (".onnx", ".npz")}
    return shlex.join(shutil.copy(word, moves[word]) if word in moves else word for word in command)
