"""How long `onnxprobe eval` takes with its reference graphs, and what it adds to PyTorch's exporters.

The baseline is the driver alone, given the same requests in advance. ONNXPROBE_TOOL names the tool.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOL = Path(os.environ.get("ONNXPROBE_TOOL", ROOT / "build" / "onnxprobe"))
DRIVER = f"import sys; sys.path.insert(0, {str(ROOT / 'python')!r}); from onnxprobe.export_driver import serve; serve()"
EXPORTER = "export-nostrict"
CASES = ["AtenInterpolate", "ControlFlowCondConstant", "InplaceAdd", "SignatureInt2"]  # the second has the most data


def seconds(*command: str | Path, requests: str = "") -> float:
    start = time.perf_counter()
    subprocess.run(command, input=requests, text=True, capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    print(f"reference, 92 combinations: {statistics.median(seconds(TOOL, 'eval') for _ in range(3)):.2f} s (limit 5)")
    chosen = ["--case", ",".join(CASES)]
    with tempfile.TemporaryDirectory() as folder:
        seconds(TOOL, "eval", "--list", *chosen, "--keep", folder)
        modes = ("static", "dynamic")
        requests = "".join(f"{EXPORTER}\t{case}\t{mode}\t{folder}/{case}\n" for case in CASES for mode in modes)
        alone, whole = [], []
        for _ in range(2):
            alone.append(seconds(sys.executable, "-B", "-c", DRIVER, requests=requests))
            whole.append(seconds(TOOL, "eval", *chosen, "--exporter", EXPORTER, "--python", sys.executable))
    ratio = min(whole) / min(alone)
    print(f"{EXPORTER}: {min(whole):.1f} s, {ratio:.2f} times the driver's own {min(alone):.1f} s (limit 1.10)")


if __name__ == "__main__":
    main()
