"""Recording the calls of a PyTorch module."""

from __future__ import annotations

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._conversion import to_plain
from ._tree import CACHE_FIELDS, is_cache
from ._writing import save


@contextlib.contextmanager
def record(
    model: Any, folder: str | os.PathLike[str], *, activations: bool = False, limit: int | None = None
) -> Iterator[list[Path]]:
    """Saves each call of a PyTorch module, up to `limit`, as callN.inputs.onnx and callN.outputs.onnx.

    With `activations`, callN.activations.onnx maps each submodule's name to its output, in order of completion.
    Numbering goes on after the calls that `folder` already holds. Gives the list of the inputs files written.
    """
    recorder = _Recorder(Path(folder), limit, activations)
    with contextlib.ExitStack() as hooks:
        hooks.enter_context(model.register_forward_pre_hook(recorder.begin, with_kwargs=True, prepend=True))
        hooks.enter_context(model.register_forward_hook(recorder.end))
        for name, module in model.named_modules() if activations else ():
            if module is not model:
                hooks.enter_context(module.register_forward_hook(lambda _m, _a, out, n=name: recorder.note(n, out)))
        yield recorder.written


class _Recorder:
    def __init__(self, folder: Path, limit: int | None, with_activations: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        taken = (re.match(r"call([0-9]+)\.", file.name) for file in folder.iterdir())
        self.first = max((int(match[1]) + 1 for match in taken if match), default=0)
        self.folder, self.limit, self.with_activations = folder, limit, with_activations
        self.written: list[Path] = []
        self.inputs: Any = None  # None between calls
        self.activations: dict[str, Any] = {}
        self.seen: Counter[str] = Counter()

    def begin(self, _model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if self.limit is not None and len(self.written) >= self.limit:
            return
        args, kwargs = to_plain(args, copy=True), to_plain(kwargs, copy=True)
        looks_like_pair = [type(arg) for arg in args] == [tuple, dict]
        self.inputs = kwargs if not args else (args, kwargs) if kwargs or looks_like_pair else args
        self.activations, self.seen = {}, Counter()

    def note(self, name: str, output: Any) -> None:
        if self.inputs is not None:
            key = f"{name}#{self.seen[name]}" if self.seen[name] else name
            self.activations[key] = to_plain(output, copy=True, where=(key,))
            self.seen[name] += 1

    def end(self, _model: Any, _args: Any, output: Any) -> None:
        if self.inputs is None:
            return
        stem = f"call{self.first + len(self.written)}"
        if self.with_activations:
            save(self.folder / f"{stem}.activations.onnx", self.activations)
        output = to_plain(output, copy=False)
        for before, after in zip(_caches(self.inputs), _caches(output), strict=False):
            if not before["key_cache"]:  # a new cache has no layers yet, where an export takes empty ones
                before.update({name: [layer[..., :0, :] for layer in after[name]] for name in CACHE_FIELDS})
        save(self.folder / f"{stem}.outputs.onnx", output)
        save(self.folder / f"{stem}.inputs.onnx", self.inputs)  # last: its presence announces a whole recording
        self.written.append(self.folder / f"{stem}.inputs.onnx")
        self.inputs, self.activations = None, {}


def _caches(value: Any) -> list[Any]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return [value] if is_cache(value) else [cache for item in items for cache in _caches(item)]
