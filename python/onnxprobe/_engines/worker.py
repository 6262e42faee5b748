"""The worker's end of the protocol that docs/engines.md describes."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import select
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx

from .._reading import TreeReader
from .._tree import Tensor
from .._writing import write_in_place

Options = list[tuple[str, str]]
Values = dict[str, Any]


class EngineError(Exception):
    """A failure whose code is known, such as "no_kernel"."""

    def __init__(self, code: str, cause: str, place: str = "", remedy: str = "") -> None:
        super().__init__(cause)
        self.reply = {"code": code, "place": place, "cause": cause, "remedy": remedy}


@dataclass
class Source:
    """A model to load: its path or its bytes, as the engine's greeting allows."""

    model: str | bytes
    data_folder: str
    level: str
    without_passes: list[str] | None = None
    passes: list[str] = field(default_factory=list)  # the engine adds those that changed the model

    def graph(self) -> onnx.GraphProto:
        data = Path(self.model).read_bytes() if isinstance(self.model, str) else self.model
        return onnx.ModelProto.FromString(data).graph


class Engine(Protocol):
    greeting: Values

    def load(self, source: Source) -> Callable[[Values], Values]:
        """Gives a function from the feeds to the reply, which holds `outputs`."""


def required_inputs(graph: onnx.GraphProto) -> list[str]:
    defaults = {tensor.name for tensor in graph.initializer}
    return [value.name for value in graph.input if value.name not in defaults]


def tensors_for(names: list[str], feeds: Values) -> list[Any]:
    """For an engine that takes tensors only, and would ignore what is fed in an initializer's place."""
    for name, value in feeds.items():
        if value is not None and name not in names:
            raise EngineError("run_failed", f"this engine takes no input {name!r}")
    for name in names:
        if feeds.get(name) is None:
            raise EngineError("run_failed", f"the input {name!r} is not fed")
        if not isinstance(feeds[name], np.ndarray):
            raise EngineError("no_kernel", f"this engine takes only tensors, but {name!r} is none")
    return [feeds[name] for name in names]


def refuse_option(engine: str, key: str, known: str) -> EngineError:
    return EngineError("bad_argument", f"{engine} has no option {key!r}", remedy=f"it takes {known}")


def _each_array(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _each_array(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_array(item, change) for item in value]
    return None if value is None else change(value)


def _as_engine_error(error: Exception, verb: str) -> EngineError:
    if isinstance(error, MemoryError) or isinstance(error.__cause__, MemoryError):
        return EngineError("out_of_memory", "the engine has no memory left")
    if isinstance(error, EngineError):
        return error
    code = {"start": "bad_argument", "load": "load_failed"}.get(verb, "run_failed")
    return EngineError(code, " ".join(str(error).split()) or type(error).__name__)


class _Server:
    def __init__(self, make: Callable[[Options], Engine]) -> None:
        self.make = make
        self.folder = Path()
        self.models: dict[str, Callable[[Values], Values]] = {}

    def take_request(self, size: int) -> Any:
        file = self.folder / "request.onnx"
        with (
            file.open("rb") as opened,
            mmap.mmap(opened.fileno(), size, access=mmap.ACCESS_READ) as mapped,
            memoryview(mapped) as contents,
        ):
            request = TreeReader(file, contents, is_writable=False).read_all()
        file.with_suffix(".onnx.data").unlink(missing_ok=True)
        return request

    def put_reply(self, reply: Values) -> int:
        file = self.folder / "reply.onnx"
        try:
            return write_in_place(file, reply)
        except OSError as error:
            cause = f"{file.name}, a temporary file: cannot write it: {error.strerror}"
            raise EngineError("write_failed", cause) from error

    def answer(self, verb: str, size: str, argument: str) -> str:
        """If not even a failure can be written, the worker dies, and the caller reads the reason in its last line."""
        if verb == "start":
            self.folder = Path(argument)
        try:
            return f"@done {self.put_reply(self.reply(verb, argument, self.take_request(int(size))))}"
        except Exception as error:  # whatever an engine raises is its answer
            failure = _as_engine_error(error, verb)
        return f"@failed {self.put_reply(failure.reply)}"

    def reply(self, verb: str, argument: str, request: Values) -> Values:
        if verb == "start":
            if request["protocol"] != "1":
                raise EngineError("no_engine", "this worker speaks version 1 of the protocol")
            os.environ["TMPDIR"] = tempfile.tempdir = str(self.folder)
            threading.Thread(target=self.leave_with_caller, daemon=True).start()
            self.engine = self.make([(key, value) for key, value in request["options"]])
            return self.engine.greeting
        if verb == "load":
            model = request["file"] if "file" in request else request["model"].tobytes()
            source = Source(model, request.get("data_folder", ""), request["level"], request.get("without_passes"))
            self.models[argument] = self.engine.load(source)
            return {"passes": source.passes}
        reply = self.models[argument](_each_array(request, np.asarray))
        return {**reply, "outputs": _each_array(reply["outputs"], lambda value: np.asarray(value).view(Tensor))}

    def leave(self) -> None:
        if self.folder.name.startswith("onnxprobe-"):  # a person who types requests may have named any folder
            shutil.rmtree(self.folder, ignore_errors=True)
        os._exit(0)  # engines take long to tidy up, and some crash while they do

    def leave_with_caller(self) -> None:
        """A caller that is killed cannot stop its worker, and the engine may be in an endless loop."""
        if sys.platform != "win32":
            waiting = select.poll()
            waiting.register(sys.stdin, 0)
            waiting.poll()
            self.leave()


def _keep_freed_memory() -> None:
    """glibc would return each message's memory to the system, and fresh pages cost more than most nodes."""
    trim_threshold, mmap_threshold = -1, -3  # as malloc.h numbers them
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 256 << 20)


def serve(make: Callable[[Options], Engine]) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _keep_freed_memory()
    server = _Server(make)
    with contextlib.suppress(ConnectionError):  # the caller has gone, and has left its folder
        for line in sys.stdin.buffer:
            verb, *arguments = os.fsdecode(line).removesuffix("\n").split(" ", 2)
            if verb == "close":
                server.models.pop(arguments[0], None)
            else:
                print(f"\n{server.answer(verb, *arguments)}", flush=True)  # the engine may have printed half a line
    server.leave()
