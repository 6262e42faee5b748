"""What a module does while `verify` calls it, and no export can follow."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ._conversion import is_torch


@contextlib.contextmanager
def watching_autocast(module: Any) -> Iterator[list[str]]:
    """Gives a list that gains the dtype in which autocast computes, if it is on in any submodule."""
    import torch

    dtypes: list[str] = []

    def note(*_: Any) -> None:
        for device in ("cpu", "cuda"):
            if not dtypes and torch.is_autocast_enabled(device):
                dtypes.append(str(torch.get_autocast_dtype(device)).removeprefix("torch."))

    with contextlib.ExitStack() as hooks:
        for part in module.modules():
            if not isinstance(part, torch.jit.ScriptModule):  # those take no hooks
                hooks.enter_context(part.register_forward_pre_hook(note))
        yield dtypes


@contextlib.contextmanager
def watching_state(module: Any) -> Iterator[dict[str, None]]:
    """Gives an ordered set that gains the name of each buffer or attribute that a call changes."""
    changed: dict[str, None] = {}
    before: dict[str, Any] = {}

    def begin(*_: Any) -> None:
        before.update(_state_of(module))

    def end(*_: Any) -> None:
        changed.update({name: None for name, mark in _state_of(module).items() if before.get(name) != mark})

    with module.register_forward_pre_hook(begin), module.register_forward_hook(end):
        yield changed


def _state_of(module: Any) -> dict[str, Any]:
    """A tensor's version counts the writes to it."""
    items = dict(module.named_buffers())
    for prefix, part in module.named_modules():
        items |= {f"{prefix}.{name}".lstrip("."): item for name, item in vars(part).items()}
    marks = {name: item for name, item in items.items() if isinstance(item, int | float)}
    return marks | {name: (id(x), 0 if x.is_inference() else x._version) for name, x in items.items() if is_torch(x)}
