"""PyTorch's five routes to ONNX, each in two steps: export to a program, then convert the program."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn


@dataclass
class Job:
    """A module, its example arguments by name, and the axes to keep dynamic, as in dynamic.onnx."""

    module: nn.Module
    inputs: dict[str, Any]
    axes: list[dict[str, Any]]

    def arguments(self) -> tuple[Any, ...]:
        """Fresh copies, because tracing runs the module, which may write into them."""
        return self.map_leaves(lambda _, leaf: leaf.clone() if isinstance(leaf, torch.Tensor) else leaf)

    def map_leaves(self, function: Callable[[str, Any], Any]) -> tuple[Any, ...]:
        """Applies `function` to the name and value of each argument, or of each item if it is a list."""

        def visit(name: str, value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(visit(f"{name}_{index}", item) for index, item in enumerate(value))
            return function(name, value)

        return tuple(visit(name, value) for name, value in self.inputs.items())

    def axes_of(self, name: str) -> list[dict[str, Any]]:
        return [axis for axis in self.axes if axis["input"] == name]


@dataclass
class Route:
    export: Callable[[Job], Any]
    convert: Callable[[Any, Job, Path], None]
    convert_step: str = "convert"


def export_program(job: Job, *, strict: bool) -> Any:
    dims = {a["name"]: torch.export.Dim(a["name"], min=a["min"], max=a["max"]) for a in job.axes if a["name"]}
    shapes = job.map_leaves(
        lambda name, _: {a["axis"]: dims.get(a["name"], torch.export.Dim.DYNAMIC) for a in job.axes_of(name)} or None
    )
    torch.compiler.reset()  # or one case's compiled branches would colour the next one's result
    return torch.export.export(job.module, job.arguments(), dynamic_shapes=shapes if job.axes else None, strict=strict)


def convert_program(program: Any, _job: Job, path: Path) -> None:
    torch.onnx.export(program, f=path, dynamo=True, external_data=False, verbose=False)


def script(job: Job) -> Any:
    # TorchScript remembers a class that it failed to compile, and would report that instead of the cause.
    job.module.__class__ = type(type(job.module).__name__, (type(job.module),), {})
    return torch.jit.script(job.module)


def convert_torchscript(module: nn.Module, job: Job, path: Path) -> None:
    names: list[str] = []
    job.map_leaves(lambda name, leaf: None if leaf is None else names.append(name))
    if isinstance(module, torch.jit.ScriptModule):
        names = list(job.inputs)  # a list stays one input, a sequence
    axes = {name: {a["axis"]: a["name"] or f"{name}_axis{a['axis']}" for a in job.axes_of(name)} for name in names}
    dynamic_axes = {name: named for name, named in axes.items() if named}
    torch.onnx.export(module, job.arguments(), path, dynamo=False, input_names=names, dynamic_axes=dynamic_axes)


ROUTES = {
    "export-strict": Route(lambda job: export_program(job, strict=True), convert_program),
    "export-nostrict": Route(lambda job: export_program(job, strict=False), convert_program),
    "export-nostrict-decall": Route(
        lambda job: export_program(job, strict=False).run_decompositions(), convert_program
    ),
    "torchscript-trace": Route(lambda job: job.module, convert_torchscript, "export"),  # one call does both
    "torchscript-script": Route(script, convert_torchscript),
}
