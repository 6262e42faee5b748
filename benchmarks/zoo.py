"""Runs `audit` and `check`, with no flag, on correct models that real exporters wrote or that their makers publish.

Any verdict but a pass, or a flaw that the list names, is thus a false alarm or a failure to decide.
 ONNXPROBE_TOOL names the tool.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from exhibits.catalogue import ZOO
from faults import tool
from faults.cache import cache_folder, overlay

HERE = Path(__file__).resolve().parent
VERDICTS = {0: "passes", 1: "**false alarm**", 3: "**inconclusive**"}
BARE_RUN = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
shapes = {"input_ids": (1, 8), "attention_mask": (1, 8)}
feeds = {x.name: numpy.ones(shapes[x.name], "int64") if x.name in shapes else numpy.ones((1, 3, 0, 64), "float32")
         for x in session.get_inputs()}
session.run(None, feeds)
"""


def made(name: str) -> Path:
    folder = cache_folder() / "zoo" / name
    if not (folder / "made").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        path = os.pathsep.join([str(HERE), str(HERE.parent / "python"), overlay("newest"), overlay("zoo")])
        environment = {**os.environ, "PYTHONPATH": path, "ORT_DISABLE_TELEMETRY": "1", "USE_HUB_KERNELS": "0"}
        done = subprocess.run([sys.executable, "-m", "exhibits", name, folder], env=environment, capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(f"{name} could not be made:\n{done.stderr.decode()[-2000:]}")
        (folder / "made").touch()
    return folder


def cell(flaw: str, *words: object) -> str:
    run = tool.measured([tool.TOOL, *words, "--json"])
    report = json.loads(run.output or "{}")
    codes = sorted({finding["code"] for finding in report.get("findings", []) + report.get("warnings", [])})
    remarks = "".join(f", `{code}`" for code in codes)
    is_true = {finding["code"] for finding in report.get("findings", [])} == {flaw}
    verdict = "a true finding" if is_true else VERDICTS.get(run.status, "**error**")
    return f"{verdict}{remarks} | {run.cpu_seconds:.0f} s, {run.peak_mib} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=ZOO, default=list(ZOO))
    names = parser.parse_args().models
    print("| Model | Made by | `audit` | Cost | `check` against | `check` | Cost |\n" + "|---" * 7 + "|")
    for name in names:
        folder = made(name)
        audit = cell(ZOO[name].flaw, "audit", folder / "model.onnx")
        check = cell(ZOO[name].flaw, "check", folder / "model.onnx", folder / "calls")
        print(f"| {name} | {ZOO[name].made_by} | {audit} | {ZOO[name].reference} | {check} |", flush=True)
    if "smollm2" in names:
        bare = tool.measured([sys.executable, "-c", BARE_RUN, made("smollm2") / "model.onnx"])
        print(f"\nA bare run of smollm2 on 8 tokens, from Python, takes {bare.peak_mib} MiB.")


if __name__ == "__main__":
    main()
