"""Times the compilation of a file that calls one function, as a multiple of one that calls Eigen's isApprox.

Each is compiled for onnxprobe::compiled and with the headers alone. No header is precompiled.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
WAYS = {"compiled": ["-DONNXPROBE_COMPILED"], "headers": []}
COMPILED_LIMIT = 4
# With the headers alone, the other calls have no limit. They take up to minutes, so they get one round.
HEADERS_LIMITS = {"all_close": 4, "compare": 4, "assert_all_close": 4.5}

ADAPTER = "onnxprobe/adapters/onnxruntime.hpp"
COMPARE = ["onnxprobe/compare.hpp"]
STORE = ["onnxprobe/store.hpp"]
VERIFY = [ADAPTER, "onnxprobe/verify.hpp"]
CALLS = '{{.inputs = op::dict(op::kw("x", a)), .outputs = b}}'
BASELINE = (["Eigen/Core"], "return a.isApprox(b);")
PROGRAMS = {
    "all_close": (COMPARE, "return op::all_close(a, b);"),
    "compare": (COMPARE, "return op::compare(a, b).match();"),
    "assert_all_close": (COMPARE, "op::assert_all_close(a, b); return true;"),
    "save": (STORE, 'op::save("call.onnx", op::dict(op::kw("a", a), op::kw("b", b))); return true;'),
    "load": (STORE, 'return op::load<Eigen::MatrixXf>("a.onnx").size() == a.size() + b.size();'),
    "check": (VERIFY, f'return op::check(op::OnnxRuntime(), "model.onnx", {CALLS}).match();'),
    "locate": (VERIFY, f'return op::locate(op::OnnxRuntime(), "good.onnx", "bad.onnx", {CALLS}).match();'),
}


@dataclass
class Cost:
    seconds: float
    megabytes: float


def compile_cost(command: list[str], headers: list[str], body: str) -> Cost:
    """The processor time and the peak memory, which count the compiler's own children."""
    source = "".join(f"#include <{header}>\n" for header in headers)
    source += "namespace onnxprobe {}\nnamespace op = onnxprobe;\n"
    source += f"bool f(const Eigen::MatrixXf& a, const Eigen::MatrixXf& b) {{ {body} }}\n"
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as compiler:
        assert compiler.stdin
        compiler.stdin.write(source)
        compiler.stdin.close()
        _, status, usage = os.wait4(compiler.pid, 0)
        compiler.returncode = os.waitstatus_to_exitcode(status)
    if compiler.returncode != 0:
        sys.exit(f"This did not compile:\n{source}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def runtime_folder() -> Path | None:
    include = Path(os.environ.get("onnxruntime_ROOT", "/usr")) / "include"  # noqa: SIM112
    folders = [include, include / "onnxruntime", include / "onnxruntime/core/session"]
    return next((folder for folder in folders if (folder / "onnxruntime_cxx_api.h").exists()), None)


def measure(command: list[str], name: str, way: str, rounds: int) -> str:
    limit = COMPILED_LIMIT if way == "compiled" else HEADERS_LIMITS.get(name)
    # The two alternate, so that a machine whose speed drifts treats both alike.
    pairs = [
        (compile_cost(command, *BASELINE), compile_cost([*command, *WAYS[way]], *PROGRAMS[name]))
        for _ in range(rounds if limit else 1)
    ]
    ratios = sorted(work.seconds / base.seconds for base, work in pairs)
    return (
        f"{name:17} {way:9} {statistics.median(work.seconds for _, work in pairs):6.1f} s"
        f" {max(work.megabytes for _, work in pairs):5.0f} MB (isApprox {pairs[0][0].megabytes:.0f})"
        f"   ratio {statistics.median(ratios):5.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})   limit {limit or 'none'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--call", action="append", choices=PROGRAMS, help="by default, all")
    parser.add_argument("--way", action="append", choices=WAYS, help="by default, both")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--level", default="2", help="of optimisation, as in -O2")
    options = parser.parse_args()

    eigen = shlex.split(subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True))
    runtime = runtime_folder()
    command = [os.environ.get("CXX", "g++"), "-std=c++20", f"-O{options.level}", f"-I{INCLUDE}", *eigen]
    command += [f"-I{runtime}"] if runtime else []
    command += ["-xc++", "-c", "-", "-o", os.devnull]
    for name in options.call or PROGRAMS:
        if ADAPTER in PROGRAMS[name][0] and not runtime:
            print(f"{name:17} skipped: set onnxruntime_ROOT")
            continue
        for way in options.way or WAYS:
            print(measure(command, name, way, options.rounds), flush=True)


if __name__ == "__main__":
    main()
