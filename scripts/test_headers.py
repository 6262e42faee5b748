#!/usr/bin/env python3
"""Compiles each header alone, with no -D and with every warning.

To save time, Clang precompiles a few, and each header starts from the largest of those that it includes anyway.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/headers"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
PRECOMPILED = 16
# These take about as long to parse as this many of our own headers.
WEIGHTS = {"Eigen/Core": 40, "onnx/onnx_pb.h": 30, "nlohmann/json.hpp": 15}


def includes(header: str) -> list[str]:
    path = ROOT / "include" / header
    return re.findall(r"^#include <(.+)>", path.read_text(), re.MULTILINE) if path.is_file() else []


@functools.cache
def closure(header: str) -> frozenset[str]:
    return frozenset({header}).union(*map(closure, includes(header)))


@functools.cache
def weight(header: str) -> int:
    return sum(WEIGHTS.get(name, 1) for name in closure(header))


def start_of(header: str, precompiled: list[str]) -> str | None:
    return max((name for name in precompiled if name != header and name in closure(header)), key=weight, default=None)


def worth_precompiling(headers: list[str]) -> list[str]:
    chosen: list[str] = []

    def saving(added: str) -> int:
        starts = (start_of(header, [*chosen, added]) for header in headers)
        return sum(weight(start) for start in starts if start) - weight(added)

    for _ in range(PRECOMPILED):
        chosen.append(max((header for header in headers if header not in chosen), key=saving))
    return chosen


def compile_command() -> str:
    eigen = shlex.split(subprocess.check_output(["pkg-config", "--cflags-only-I", "eigen3"], text=True))
    runtime = Path(os.environ.get("onnxruntime_ROOT", "/usr")) / "include/onnxruntime"  # noqa: SIM112
    folders = [*(flag.removeprefix("-I") for flag in eigen), runtime, runtime / "core/session"]
    compiler = shutil.which("clang++-19") or "clang++"
    flags = ["-std=c++20", *WARNINGS, f"-I{ROOT / 'include'}", *(f"-isystem{folder}" for folder in folders)]
    return shlex.join([compiler, *flags])


def main() -> None:
    headers = sorted(str(path.relative_to(ROOT / "include")) for path in (ROOT / "include").rglob("*.hpp"))
    shutil.rmtree(WORK, ignore_errors=True)
    precompiled = worth_precompiling(headers)
    rules = [f"rule compile\n  command = {compile_command().replace('$', '$$')} $flags $in"]
    for header in headers:
        (WORK / header).parent.mkdir(parents=True, exist_ok=True)
        (WORK / f"{header}.cpp").write_text(f"#include <{header}>\n")
        start = start_of(header, precompiled)
        if header in precompiled:
            needs, flags = "", f"-fpch-instantiate-templates -xc++-header -o {header}.pch"
        elif start:
            needs, flags = f"{start}.pch", f"-fsyntax-only -include-pch {start}.pch"
        else:
            needs, flags = "", "-fsyntax-only"
        rules.append(f"build {header}.pch: compile {header}.cpp | {needs}\n  flags = {flags}")
    (WORK / "build.ninja").write_text("\n".join(rules) + "\n")
    subprocess.run(["ninja", "--quiet", "-C", WORK, "-j", os.environ.get("JOBS", "2")], check=True)
    shutil.rmtree(WORK)
    print(f"Each of the {len(headers)} headers compiles alone.")


if __name__ == "__main__":
    main()
