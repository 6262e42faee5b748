#!/usr/bin/env python3
"""Compiles each header alone with Clang, with every warning.

Each is compiled as for onnxprobe::compiled, where it includes the least. Those that users include are also compiled
with no -D, which adds all the definitions.

To save time, a few headers are precompiled, and each header starts from the largest of those that it includes anyway.
A missing #include therefore still shows.

GCC sees the headers only together, in the build. A second round would double the time and find little: both compilers
use the same standard library, and so need the same includes.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = ROOT / "include"
WORK = ROOT / "build/headers"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]

# Headers that are slow to compile, and that many others include. The list affects only the time.
PRECOMPILED = [
    f"onnxprobe/{name}.hpp"
    for name in (
        "core/text",
        "core/dtype",
        "core/view",
        "core/value",
        "core",
        "compare/kernels/element_rule",
        "store/files",
        "store/tensor_reader",
        "store/model_file",
        "graph/walk",
        "graph/apply",
        "trace/executor",
        "trace/jitter",
        "judge/trial",
        "judge/outcome",
        "probes/bench",
        "search/candidate",
        "formats/safetensors",
        "eval/exporter",
    )
]

# test-adapters.sh and test-portability.sh compile these, since only they find their libraries.
ELSEWHERE = ("onnxprobe/adapters/opencv", "onnxprobe/adapters/openvino", "onnxprobe/platform/windows")
# It undoes core/enter.hpp, and so cannot stand alone.
CLOSING = "onnxprobe/core/leave.hpp"
DEFINITIONS = re.compile(r"^#if(ndef | !defined\()ONNXPROBE_DETAIL_PREBUILT\b.*?^#endif", re.MULTILINE | re.DOTALL)


@functools.cache
def includes(header: str) -> list[str]:
    path = INCLUDE / header
    text = DEFINITIONS.sub("", path.read_text()) if path.is_file() else ""
    return re.findall(r"^#include <(.+)>", text, re.MULTILINE)


@functools.cache
def reached_from(header: str) -> frozenset[str]:
    """The header and all that it includes. A platform's header and its definitions include each other."""
    reached: set[str] = set()
    waiting = {header}
    while waiting:
        reached |= waiting
        waiting = {name for including in waiting for name in includes(including)} - reached
    return frozenset(reached)


def start_of(header: str) -> str | None:
    """A precompiled header that held `header` itself would leave nothing to check, so the subset must be proper."""
    usable = (name for name in PRECOMPILED if reached_from(name) < reached_from(header))
    return max(usable, key=lambda name: len(reached_from(name)), default=None)


def compile_command() -> str:
    eigen = shlex.split(subprocess.check_output(["pkg-config", "--cflags-only-I", "eigen3"], text=True))
    runtime = Path(os.environ.get("onnxruntime_ROOT", "/usr")) / "include/onnxruntime"  # noqa: SIM112
    folders = [*(flag.removeprefix("-I") for flag in eigen), runtime, runtime / "core/session"]
    compiler = shutil.which("clang++-19") or "clang++"
    flags = ["-std=c++20", *WARNINGS, f"-I{INCLUDE}", *(f"-isystem{folder}" for folder in folders)]
    return shlex.join([compiler, *flags])


def build_statement(header: str) -> str:
    needs, flags = "", "-fsyntax-only"
    if header in PRECOMPILED:
        # Each is compiled from scratch: Clang 19 can crash on one that was built on another.
        flags = f"-fpch-instantiate-templates -xc++-header -o {header}.pch"
    elif start := start_of(header):
        needs, flags = f" | {start}.pch", f"-fsyntax-only -include-pch {start}.pch"
    return f"build {header}.pch: compile {header}.cpp{needs}\n  flags = -DONNXPROBE_COMPILED {flags}"


def with_definitions(header: str) -> str:
    return f"build {header}.whole: compile {header}.cpp\n  flags = -fsyntax-only"


def main() -> None:
    headers = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.hpp"))
    headers = [header for header in headers if not header.startswith(ELSEWHERE) and header != CLOSING]
    if gone := sorted(set(PRECOMPILED) - set(headers)):
        sys.exit(f"PRECOMPILED in {__file__} names headers that do not exist: {', '.join(gone)}")
    shutil.rmtree(WORK, ignore_errors=True)
    for header in headers:
        (WORK / header).parent.mkdir(parents=True, exist_ok=True)
        (WORK / f"{header}.cpp").write_text(f"#include <{header}>\n")
    rule = f"rule compile\n  command = {compile_command().replace('$', '$$')} $flags $in"
    documented = [header for header in headers if Path(header).parent.name in ("onnxprobe", "adapters")]
    statements = [rule, *map(build_statement, headers), *map(with_definitions, documented)]
    (WORK / "build.ninja").write_text("\n".join(statements) + "\n")
    jobs = os.environ.get("JOBS", "2")
    if subprocess.run(["ninja", "--quiet", "-C", WORK, "-j", jobs, "-k", "0"], check=False).returncode != 0:
        sys.exit("Some headers do not compile alone.")
    shutil.rmtree(WORK)
    print(f"Each of the {len(headers)} headers compiles alone.")


if __name__ == "__main__":
    main()
