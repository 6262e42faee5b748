"""Recording the calls of a PyTorch module, through hooks."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from ._call import Call
from ._caller import warn_user
from ._dispatch import unobserved
from ._training import depends_on_training

_NAMES_IN_A_WARNING = 3  # a model that was never put in eval mode has dozens


@contextlib.contextmanager
def record(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    activations: bool | Literal["operators"] = False,
    limit: int | None = None,
    memory: int = 2**31,
) -> Iterator[list[Path]]:
    """Saves each call of a PyTorch module, up to `limit`, as callN.inputs.onnx and callN.outputs.onnx.

    With `activations=True`, callN.activations.onnx maps each submodule's name to its output, in order of completion,
    and callN.steps.onnx holds the submodules' inputs. With "operators", the latter also holds every operator's result
    and source line. `memory` bounds the bytes of tensors in each steps file.

    `generate()` runs an encoder by itself. Such calls go into the subfolder "encoder".

    Numbering goes on after the calls that `folder` already holds, and several processes may record into it.
    Gives the list of the inputs files written. A call that cannot be recorded gives a warning, and the program
    goes on.
    """
    if activations not in (None, False, True, "operators"):
        raise ValueError(f'activations must be False, True or "operators", not {activations!r}')
    if not isinstance(memory, int | float) or not memory >= 0:
        raise ValueError(f"memory must be a number of bytes, such as 2**30, not {memory!r}")
    Path(folder).mkdir(parents=True, exist_ok=True)
    recorder = _Recorder(Path(folder), activations, limit, memory)
    with contextlib.ExitStack() as hooks:
        recorder.watch(model, hooks)
        if getattr(getattr(model, "config", None), "is_encoder_decoder", False) and hasattr(model, "get_encoder"):
            _EncoderRecorder(recorder).watch(model.get_encoder(), hooks)
        yield recorder.written


class _Recorder:
    def __init__(self, folder: Path, activations: bool | str, limit: int | None, memory: int) -> None:
        taken = (re.match(r"call([0-9]+)\.", file.name.lower()) for file in folder.glob("*"))
        self.next_number = max((int(match[1]) + 1 for match in taken if match), default=0)
        self.folder, self.activations, self.limit, self.memory = folder, activations, limit, memory
        self.written: list[Path] = []
        self.call: Call | None = None  # None between calls
        self.warned: set[str] = set()

    def watch(self, model: Any, hooks: contextlib.ExitStack) -> None:
        hooks.callback(self.drop_call)  # PyTorch runs no hook after a KeyboardInterrupt
        hooks.enter_context(
            model.register_forward_pre_hook(self.model_hook(self.begin), with_kwargs=True, prepend=True)
        )
        hooks.enter_context(model.register_forward_hook(self.model_hook(self.end)))
        hooks.enter_context(model.register_forward_hook(self.model_hook(self.leave), always_call=True))
        for name, module in model.named_modules() if self.activations else ():
            if hasattr(module, "_orig_mod") or getattr(module, "_compiled_call_impl", None):
                self.warn("what runs inside torch.compile is not recorded; record the uncompiled model")
            if module is not model:
                self.watch_submodule(name, module, hooks)

    def is_full(self) -> bool:
        return self.limit is not None and len(self.written) >= self.limit

    def model_hook(self, action: Callable[..., None]) -> Callable[..., None]:
        """Runs outside what torch.compile compiles. That is slow to import, so it is told only if it is in use."""
        import torch

        return torch.compiler.disable(self.guard(action)) if "torch._dynamo" in sys.modules else self.guard(action)

    def submodule_hook(self, action: Callable[..., None]) -> Callable[..., None]:
        """Does nothing in compiled code, since some of that, such as a branch of torch.cond, cannot be interrupted."""
        import torch

        guarded = self.guard(action)
        return lambda *arguments: None if torch.compiler.is_compiling() else guarded(*arguments)

    def guard(self, action: Callable[..., None]) -> Callable[..., None]:
        """Makes a hook whose failure costs the recording one call, and the program nothing."""

        def guarded(*arguments: Any) -> None:
            try:
                with unobserved():
                    action(*arguments)
            except Warning:  # the user has asked for warnings to be errors
                raise
            except Exception as error:
                self.drop_call()
                self.warn(f"a call is not recorded in {self.folder}: {type(error).__name__}: {error}")

        return guarded

    def watch_submodule(self, name: str, module: Any, hooks: contextlib.ExitStack) -> None:
        def enter(_module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            if self.call:
                self.note_training(self.call, [(name, module)])  # `forward` may have switched it
                self.call.enter_submodule(name, module, args, kwargs)

        def complete(_module: Any, _args: Any, output: Any) -> None:
            if self.call:
                self.call.complete_submodule(name, output)

        def leave(*_: Any) -> None:
            if self.call:
                self.call.leave_submodule(name)

        try:
            hooks.enter_context(
                module.register_forward_pre_hook(self.submodule_hook(enter), with_kwargs=True, prepend=True)
            )
        except RuntimeError as error:
            self.warn(f"some submodules are not recorded: {error}")  # those of TorchScript take no hooks
            return
        hooks.enter_context(module.register_forward_hook(self.submodule_hook(complete)))
        hooks.enter_context(module.register_forward_hook(self.submodule_hook(leave), always_call=True))

    def begin(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.drop_call()  # one that was interrupted
        if self.is_full():
            return
        if self.call:
            self.warn("a call is not recorded, because another thread's is under way")
            return
        self.call = Call(model, args, kwargs, self.memory, self.warn)
        self.note_training(self.call, model.named_modules())
        if self.activations == "operators":
            self.call.observe_operators(model)

    def end(self, model: Any, _args: Any, output: Any) -> None:
        call = self.drop_call()
        if call is None:
            return
        self.note_training(call, model.named_modules())
        stem = self.claim_stem()
        call.write(stem, output, bool(self.activations))
        self.next_number += 1
        self.written.append(Path(f"{stem}.inputs.onnx"))
        if call.budget.left_out:
            self.warn(f"memory={self.memory} leaves tensors out of the steps files; raise it, or use smaller inputs")

    def claim_stem(self) -> Path:
        """Whoever creates callN.outputs.onnx owns N, so other recorders and processes may share the folder."""
        while True:
            stem = self.folder / f"call{self.next_number}"
            try:
                Path(f"{stem}.outputs.onnx").touch(exist_ok=False)
                return stem
            except FileExistsError:
                self.next_number += 1

    def leave(self, *_: Any) -> None:
        self.drop_call()

    def drop_call(self) -> Call | None:
        """Stops watching this thread's call, if there is one, and returns it."""
        call = self.call
        if call is None or call.thread != threading.get_ident():
            return None
        self.call = None
        call.observation.close()
        return call

    def note_training(self, call: Call, modules: Iterable[tuple[str, Any]]) -> None:
        training = (
            name or "(the model itself)" for name, module in modules if module.training and depends_on_training(module)
        )
        if names := [name for name in training if name not in call.training]:
            call.training.update(dict.fromkeys(names))
            more = f" and {len(names) - _NAMES_IN_A_WARNING} more" if len(names) > _NAMES_IN_A_WARNING else ""
            shown = ", ".join(names[:_NAMES_IN_A_WARNING]) + more
            self.warn(f"training mode is on in {shown}, so an export will not match; call .eval() on the model first")

    def warn(self, message: str) -> None:
        """Once for each recording, however many calls give the same reason."""
        if message not in self.warned:
            self.warned.add(message)
            warn_user(message)


class _EncoderRecorder(_Recorder):
    """Records the calls of a model's encoder that are no part of a call of the model."""

    def __init__(self, whole: _Recorder) -> None:
        super().__init__(whole.folder / "encoder", whole.activations, whole.limit, whole.memory)
        self.whole, self.warned = whole, whole.warned

    def begin(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not self.whole.call and not self.whole.is_full():
            self.folder.mkdir(exist_ok=True)
            super().begin(model, args, kwargs)
