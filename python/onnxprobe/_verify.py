"""From a PyTorch module and its export to a verdict, and to the guilty node and line."""

from __future__ import annotations

import copy
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ._commands import check, compare, locate
from ._conversion import Converter, is_torch
from ._reading import load
from ._recorder import record
from ._result import Error, Result
from ._scratch import Scratch
from ._tool import is_path
from ._watching import watching_autocast, watching_state

_ONLY_FOR_CHECK, _ONLY_FOR_LOCATE = {"max_opset", "text"}, {"dot", "repro"}
_AUTOCAST_SNR = 20  # in dB. The 8 bits of bfloat16 give about 45 in one layer, and a deep model loses some more


def verify(
    module: Any, model: Any, calls: Iterable[Any] | Callable[[], object] | str | os.PathLike[str], **flags: Any
) -> Result:
    """Checks that `model` is a faithful export of `module`, with no tolerance. If not, finds the node and the line.

    `calls` is a list of calls, each a tensor, a tuple of arguments, a dict of named ones or the pair (args, kwargs).
    It may also be a function that calls the module, as `generate` does, or a folder of recordings. Keywords are flags
    of `check` and `locate`.

    The result is that of `check`, with three more fields: `located` is the result of `locate`, and `culprit` and
    `source` are taken from it. They are None if no call gave wrong values.
    """
    if is_torch(calls) or isinstance(calls, Mapping | tuple):
        raise TypeError(f"calls must be a list; for one call, put this {type(calls).__name__} in a list")
    given = None if is_path(calls) or callable(calls) else list(calls)  # type: ignore[arg-type]
    flags = {"auto": True, **flags}
    with Scratch() as folder, watching_autocast(module) as autocast, watching_state(module) as changed:
        if is_path(calls):
            files: Any = calls
        else:
            run = calls if given is None else lambda: deque((_call(module, call) for call in given), maxlen=0)
            files = _record_all(module, folder / "calls", run)  # type: ignore[arg-type]
        checked = check(model, files, **_without(flags, _ONLY_FOR_LOCATE))
        if (
            autocast
            and not checked
            and (excused := _excused_by_autocast(checked, autocast[0], model, files, flags)) is not None
        ):
            return _joined(excused, None, folder)
        position = _call_to_trace(checked)
        if position is None:
            return _joined(checked, None, folder)

        def record_again(index: int, part: str, **options: Any) -> dict[str, Path]:
            name = checked.calls[index]["name"]
            call = load(name, as_torch=True) if given is None else given[index]
            _record_all(module, folder / part, lambda: _call(module, call), **options)
            return _renamed(folder / part, Path(name).name.partition(".")[0])

        traced = record_again(position, "traced", activations="operators")
        if changed and not compare(traced["outputs"], record_again(position, "repeated")["outputs"], atol=0, rtol=0):
            return _joined(_with_finding(checked, _state_finding(list(changed))), None, folder)
        if any(finding["code"] == "input-dependent" for finding in checked.findings):
            sound = record_again(_twin_of(checked, position), "sound", activations="operators", memory=0)
            both = check(model, sound["inputs"], traced["inputs"], **_without(flags, _ONLY_FOR_LOCATE))
            for finding in both.findings:
                if finding["code"] == "traced-branch":
                    checked = _with_finding(checked, finding)
        located = locate(traced["activations"], model, inputs=traced["inputs"], **_without(flags, _ONLY_FOR_CHECK))
        return _joined(checked, located, folder)


def _state_finding(names: list[str]) -> dict[str, Any]:
    listed = ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if names[3:] else "")
    return {
        "code": "module-state",
        "place": names[0],
        "message": f"a call changes the module's {listed}, and the same call then gives other outputs",
        "remedy": "an export keeps the values that it was traced with: make that state an input and an output",
        "undecided": False,
    }


def _with_finding(checked: Result, finding: dict[str, Any]) -> Result:
    """It takes the place of `input-dependent`, which says only that the cause is not known."""
    findings = [other for other in checked.findings if other["code"] != "input-dependent"]
    report, _, headline = (
        re.sub(r"finding\[input-dependent\].*\n.*\n\n|pattern: (.*\n)+?\n", "", str(checked)).rstrip().rpartition("\n")
    )
    text = f"{report}\nfinding[{finding['code']}]: {finding['message']}\n  remedy: {finding['remedy']}\n\n{headline}"
    return Result(
        {**checked.json, "findings": [*findings, finding], "lead": None}, text, checked.html, checked.exit_status
    )


def _twin_of(checked: Result, position: int) -> int:
    """A call that matches, with inputs of the same shapes if there is one."""

    def shapes(index: int) -> list[Any]:
        found: list[Any] = []
        Converter(lambda tensor: found.append(getattr(tensor, "shape", ()))).convert(load(checked.calls[index]["name"]))
        return found

    sound = [index for index, call in enumerate(checked.calls) if call["match"]]
    return next((index for index in sound if shapes(index) == shapes(position)), sound[0])


def _excused_by_autocast(checked: Result, dtype: str, model: Any, files: Any, flags: dict[str, Any]) -> Result | None:
    """An inconclusive result, if the outputs are as near as a module under autocast can be; else None."""
    loose = {**_without(flags, _ONLY_FOR_LOCATE), "min_snr": _AUTOCAST_SNR, "ignore_dtype": True}
    if not check(model, files, **loose):
        return None
    warning = {
        "code": "autocast",
        "place": "",
        "message": f"the module ran under autocast, whose rounding to {dtype} may explain the difference",
        "remedy": "switch autocast off while verifying, as the export has none; or give a gate, such as min_snr=30",
        "undecided": True,
    }
    fields = {"verdict": "inconclusive", "findings": [], "warnings": [*checked.warnings, warning]}
    text = f"undecided[autocast]: {warning['message']}\n  remedy: {warning['remedy']}\n\n"
    return Result({**checked.json, **fields}, text + "INCONCLUSIVE: a fault could hide in that rounding", None, 3)


def _without(flags: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if name not in names}


def _call(module: Any, call: Any) -> object:
    """On a copy, since a call may change its arguments, as it does a cache."""
    call = copy.deepcopy(call, {id(tensor): tensor.detach().clone() for tensor in _tensors_of_call(call)})
    if isinstance(call, tuple) and [type(part) for part in call] == [tuple, dict]:
        return module(*call[0], **call[1])
    if isinstance(call, Mapping):
        return module(**call)
    return module(*call if type(call) in (tuple, list) else [call])


def _tensors_of_call(value: Any) -> list[Any]:
    """deepcopy refuses a tensor that was computed with gradients, so these are copied beforehand."""
    found: list[Any] = []
    Converter(found.append, on_refusal=lambda _: None).convert(value)
    return list(filter(is_torch, found))


def _record_all(module: Any, folder: Path, run: Callable[[], object], **options: Any) -> list[Path]:
    """A call that is not recorded would go unchecked, so that is an error here."""
    import torch

    made: list[None] = []
    counter = module.register_forward_hook(lambda *_: made.append(None))
    with counter, torch.no_grad(), record(module, folder, **options) as written:
        run()
    if not made:
        message = "the module was never called; call it as module(x), not module.forward(x)"
        raise Error(message, {"code": "no_recordings"})
    if len(written) < len(made):
        message = f"only {len(written)} of {len(made)} calls could be recorded; the warnings say why"
        raise Error(message, {"code": "no_recording"})
    return written


def _renamed(folder: Path, call: str) -> dict[str, Path]:
    """So that `locate` names the call as `check` did. Gives the files by their kind, such as "inputs"."""
    kinds = {file.name.split(".")[1]: file for file in folder.glob("*.onnx")}
    return {kind: file.rename(folder / f"{call}.{kind}.onnx") for kind, file in kinds.items()}


def _call_to_trace(checked: Result) -> int | None:
    """The last call that gave wrong values: the first of a generation is often a special case."""
    wrong = [
        position
        for position, call in enumerate(checked.calls)
        if not call["match"] and not call.get("error") and call["finding"] != "empty-cross-cache"
    ]
    return wrong[-1] if wrong else None


def _joined(checked: Result, located: Result | None, folder: Path) -> Result:
    text = "\n\n".join(str(result) for result in (checked, located) if result is not None)
    for part in ("calls", "sound", "traced"):
        text = text.replace(f"{folder / part}{os.sep}", "")
    found = {name: None if located is None else located.json[name] for name in ("culprit", "source")}
    page = (checked if located is None else located).html
    result = Result({**checked.json, **found}, text, page, checked.exit_status)
    vars(result)["located"] = located
    return result
