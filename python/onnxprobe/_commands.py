"""The tool's commands as functions.

A model is a path, an onnx.ModelProto or what torch.onnx.export returns. Data is a path, or a tree that `save` takes.
Keywords are the command's flags: `atol=1e-4`, `strict=True`, `max_kl={"logits": 0.01}`, `dim={"seq": [1, 4]}`.
"""

from __future__ import annotations

from typing import Any

from ._result import Result
from ._tool import Command


def compare(expected: Any, actual: Any, *arguments: str, **flags: Any) -> Result:
    """Compares two trees of tensors, or the weights of two models."""
    return _run("compare", {"expected": expected, "actual": actual}, arguments, flags)


def assert_close(expected: Any, actual: Any, *arguments: str, **flags: Any) -> None:
    """Raises AssertionError, with the report of `compare`, unless the two match."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    result = compare(expected, actual, *arguments, **flags)
    if not result:
        raise AssertionError(f"the values differ\n{result}")


def check(model: Any, *recordings: Any, **flags: Any) -> Result:
    """Runs a model on recorded calls, and explains what differs. A recording is a path, or (inputs, outputs)."""
    with Command("check") as command:
        command.words += [command.file(model, "model")]
        command.words += [word for given in recordings for word in command.recordings(given)]
        return command.run(flags)


def lint(model: Any, *arguments: str, **flags: Any) -> Result:
    """Finds the mistakes that show in a model without running it."""
    return _run("lint", {"model": model}, arguments, flags)


def audit(model: Any, *arguments: str, **flags: Any) -> Result:
    """Tests a model against itself, on generated calls or on `inputs`."""
    return _run("audit", {"model": model}, arguments, flags)


def locate(reference: Any, candidate: Any, *arguments: str, **flags: Any) -> Result:
    """Names the nodes at which the candidate goes wrong. The reference is a model, or recorded activations.

    The candidate is a model, or the `Taps` of a port.
    """
    return _run("locate", {"reference": reference, "candidate": candidate}, arguments, flags)


def precision(reference: Any, candidate: Any, *arguments: str, **flags: Any) -> Result:
    """Measures a quantised or float16 model on `inputs`, and names the nodes to keep precise."""
    return _run("precision", {"reference": reference, "candidate": candidate}, arguments, flags)


def repair(*models: Any, output: Any, **flags: Any) -> Result:
    """Writes a model that is right on the engine to the path `output`. A reference comes first, if there is one."""
    if len(models) not in (1, 2):
        raise TypeError(f"repair takes a model, or a reference and a model, but is given {len(models)}")
    return _run(
        "repair",
        dict(zip(["reference", "model"][-len(models) :], models, strict=True)),
        (),
        {"output": output, **flags},
    )


def _run(name: str, files: dict[str, Any], arguments: tuple[str, ...], flags: dict[str, Any]) -> Result:
    with Command(name) as command:
        command.words += [*(command.file(value, role) for role, value in files.items()), *map(str, arguments)]
        return command.run(flags)
