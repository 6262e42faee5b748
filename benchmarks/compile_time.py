"""Times the compilation of a file that compares two Eigen matrices, as a multiple of one that uses isApprox."""

import os
import resource
import shlex
import subprocess
from pathlib import Path

ROUNDS = 3
ONNXPROBE = "onnxprobe/compare.hpp"
PROGRAMS = {
    "isApprox": ("Eigen/Core", "return a.isApprox(b);"),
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
    rounds = [{name: compile_seconds(command, *program) for name, program in PROGRAMS.items()} for _ in range(ROUNDS)]
    best = {name: min(times[name] for times in rounds) for name in PROGRAMS}
    for name, seconds in best.items():
        print(f"{name:18} {seconds:5.2f} s   ratio {seconds / best['isApprox']:4.2f}   limit 4")


if __name__ == "__main__":
    main()
