"""Times the compilation of a file that compares two Eigen matrices, as a multiple of one that uses isApprox."""

import os
import resource
import shlex
import statistics
import subprocess
from pathlib import Path

ROUNDS = 5
LIMITS = {"all_close": 4, "compare": 4, "assert_all_close": 4.5}
ONNXPROBE = "onnxprobe/compare.hpp"
BASELINE = ("Eigen/Core", "return a.isApprox(b);")
PROGRAMS = {
    "all_close": (ONNXPROBE, "return onnxprobe::all_close(a, b);"),
    "compare": (ONNXPROBE, "return onnxprobe::compare(a, b).match();"),
    "assert_all_close": (ONNXPROBE, "onnxprobe::assert_all_close(a, b); return true;"),
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compile_seconds(command: list[str], header: str, body: str) -> float:
    source = f"#include <{header}>\nbool f(const Eigen::MatrixXf& a, const Eigen::MatrixXf& b) {{ {body} }}\n"
    start = processor_seconds()
    subprocess.run(command, input=source, text=True, check=True)
    return processor_seconds() - start


def main() -> None:
    eigen = shlex.split(subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True))
    include = Path(__file__).resolve().parent.parent / "include"
    command = [
        os.environ.get("CXX", "g++"),
        "-std=c++20",
        "-O2",
        f"-I{include}",
        *eigen,
        "-xc++",
        "-c",
        "-",
        "-o",
        os.devnull,
    ]
    for name, program in PROGRAMS.items():
        # The two alternate, so that a machine whose speed drifts treats both alike.
        rounds = [(compile_seconds(command, *BASELINE), compile_seconds(command, *program)) for _ in range(ROUNDS)]
        seconds = statistics.median(work for _, work in rounds)
        ratios = sorted(work / base for base, work in rounds)
        spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
        print(f"{name:18} {seconds:5.2f} s   ratio {statistics.median(ratios):4.2f} ({spread})   limit {LIMITS[name]}")


if __name__ == "__main__":
    main()
