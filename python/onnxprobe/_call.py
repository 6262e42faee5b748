"""One call of a model: what is gathered while it runs, and the files that it becomes."""

from __future__ import annotations

import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._budget import Budget
from ._caller import user_source
from ._conversion import Converter, copy_to_array, is_torch, to_array
from ._dispatch import observing
from ._operators import OperatorLog, Origin
from ._signature import SIGNATURE_KEY, signature_text
from ._tree import CACHE_FIELDS, is_cache
from ._writing import write_tree

# Protobuf makes two more copies of what goes into the file itself, which would triple the memory that a call takes.
_STEPS_EXTERNAL_ABOVE = 2**28


class Call:
    def __init__(
        self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any], memory: int, warn: Callable[[str], None]
    ) -> None:
        copies = Converter(copy_to_array).convert(args), Converter(copy_to_array).convert(kwargs)
        self.signature = signature_text(model, args, kwargs)  # second, since converting refuses a cycle
        args, kwargs = copies
        looks_like_pair = [type(arg) for arg in args] == [tuple, dict]
        self.inputs = kwargs if not args else (args, kwargs) if kwargs or looks_like_pair else args
        self.warn, self.budget, self.thread = warn, Budget(memory), threading.get_ident()
        self.training: dict[str, None] = {}  # an ordered set of names
        self.activations: dict[str, Any] = {}
        self.submodules: dict[str, Any] = {}
        self.completed: Counter[str] = Counter()
        # For each thread, the submodules that are running, outermost first, each with its entry of `submodules`.
        self.running: defaultdict[int, list[tuple[str, Any]]] = defaultdict(list)
        self.log: OperatorLog | None = None
        self.log_failures: list[Exception] = []
        self.observation = contextlib.ExitStack()

    def observe_operators(self, model: Any) -> None:
        """Until `observation` is closed."""
        self.log = OperatorLog(model, self.budget)
        self.observation.enter_context(observing(self.log, self.origin, self.log_failures))

    def origin(self) -> Origin:
        running = self.running[self.thread]
        return Origin(running[-1][0] if running else "", user_source())

    def enter_submodule(self, name: str, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        inputs = Converter(self.budget.keep, on_refusal=lambda _: None).convert((args, kwargs))
        self.running[threading.get_ident()].append((name, {"inputs": inputs, "training": bool(module.training)}))

    def complete_submodule(self, name: str, output: Any) -> None:
        key = f"{name}#{self.completed[name]}" if self.completed[name] else name
        self.completed[name] += 1
        converter = Converter(copy_to_array, lambda message: self.warn(f"{message}; the activations hold None instead"))
        self.activations[key] = converter.convert(output, (key,))
        self.submodules[key] = self.running[threading.get_ident()][-1][1]

    def leave_submodule(self, name: str) -> None:
        running = self.running[threading.get_ident()]
        if running and running[-1][0] == name:  # not so if an earlier hook raised before ours saw the entry
            running.pop()

    def write(self, stem: Path, output: Any, with_activations: bool) -> None:
        """Writes all the files `stem`.*.onnx, or leaves none."""
        try:
            self.write_files(stem, output, with_activations)
        except BaseException:
            for kind in ("inputs", "activations", "steps", "outputs"):  # the outputs file holds the number to the end
                for suffix in ("onnx.data", "onnx"):
                    Path(f"{stem}.{kind}.{suffix}").unlink(missing_ok=True)
            raise

    def write_files(self, stem: Path, output: Any, with_activations: bool) -> None:
        outputs = Converter(to_array).convert(output)
        for before, after in zip(_caches(self.inputs), _caches(outputs), strict=False):
            if not before["key_cache"]:  # a new cache has no layers yet, where an export takes empty ones
                before.update({name: [layer[..., :0, :] for layer in after[name]] for name in CACHE_FIELDS})
        facts = {SIGNATURE_KEY: self.signature}
        if self.training:
            facts["onnxprobe.training"] = "\n".join(self.training)
        if with_activations:
            write_tree(Path(f"{stem}.activations.onnx"), self.activations)
            write_tree(Path(f"{stem}.steps.onnx"), self.steps(output), external_above=_STEPS_EXTERNAL_ABOVE)
        write_tree(Path(f"{stem}.outputs.onnx"), outputs)
        write_tree(Path(f"{stem}.inputs.onnx"), self.inputs, facts=facts)  # last: it announces a whole recording

    def steps(self, output: Any) -> dict[str, Any]:
        if self.log_failures:
            self.warn(f"a call is recorded without its operators: {self.log_failures[0]!r}")
        if self.log is None or self.log_failures:
            return {"submodules": self.submodules}
        results: list[Any] = []
        Converter(results.append).convert(output)
        for tensor in filter(is_torch, results):
            self.log.read(tensor)  # returning a tensor reads it, so a last write through a view becomes a step
        return {"submodules": self.submodules, **self.log.finish()}


def _caches(value: Any) -> list[Any]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return [value] if is_cache(value) else [cache for item in items for cache in _caches(item)]
