"""Runs PyTorch's exporters for `onnxprobe eval`, through the protocol of docs/exporters.md.

To evaluate modules of your own, call `serve` with more cases.
"""

import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

PACKAGES = ["torch", "onnx", "onnxscript"]


def serve(extra_cases: Mapping[str, Callable[[], Any]] | None = None) -> None:
    """Answers requests until standard input ends. A case is a function or class that makes a module."""
    try:
        versions = ", ".join(f"{name} {import_module(name).__version__}" for name in PACKAGES)
    except ImportError as error:
        answer(f"@unavailable {sys.executable}: {summary(error)}")
        return
    from .exporter_cases import CASES

    cases: dict[str, Callable[[], Any]] = {**CASES, **(extra_cases or {})}
    answer(f"@ready {versions}")
    for request in sys.stdin.buffer:
        exporter, case, mode, folder = os.fsdecode(request).removesuffix("\n").split("\t", 3)
        if case in cases:
            answer(export(exporter, cases[case], mode == "dynamic", Path(folder)))
        else:
            answer(f"@failed export the driver has no PyTorch module called {case}")


def answer(line: str) -> None:
    """Starts a new line, in case an exporter left one of its own unfinished."""
    sys.stderr.flush()
    print(f"\n{line}", flush=True)


def export(exporter: str, make_module: Callable[[], Any], dynamic: bool, folder: Path) -> str:
    from ._reading import load
    from .torch_exporters import ROUTES, Job

    step = "export"
    try:
        inputs = load(folder / "set0.inputs.onnx", as_torch=True)
        job = Job(make_module().eval(), inputs, load(folder / "dynamic.onnx") if dynamic else [])
        program = ROUTES[exporter].export(job)
        step = ROUTES[exporter].convert_step
        ROUTES[exporter].convert(program, job, folder / "model.onnx")
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return f"@failed {step} {summary(error)}"
    return "@done"


def summary(error: BaseException) -> str:
    """The first cause on one line: PyTorch wraps it in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {' '.join(lines[:2])}"[:300]
