"""Finding the onnxprobe tool, and running one of its commands on files or on values in memory."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx

from ._result import Error, Result
from ._scratch import Scratch, naming_full_folder
from ._taps import Taps
from ._writing import save


def _wheel_prefix() -> Path | None:
    """Where a wheel keeps what CMake installs."""
    prefix = Path(__file__).with_name("_prefix")
    return prefix if prefix.is_dir() else None


def tool_path() -> str:
    prefix = _wheel_prefix()
    program = os.environ.get("ONNXPROBE_TOOL") or str(prefix / "bin" / "onnxprobe" if prefix else "onnxprobe")
    if found := shutil.which(program):
        return found
    remedy = "install the wheel, or name the built tool in ONNXPROBE_TOOL"
    parts = {"code": "not_found", "file": program, "remedy": remedy}
    raise Error(f"the tool {program!r} was not found; {remedy}", parts)


def tool_environment() -> dict[str, str]:
    """The tool's engines are those of this interpreter, unless the user has named another."""
    return {**os.environ, "ONNXPROBE_PYTHON": os.environ.get("ONNXPROBE_PYTHON") or sys.executable}


def get_include() -> str:
    """The folder that holds onnxprobe/onnxprobe.hpp, for a compiler's -I. Only a wheel has the headers."""
    prefix = _wheel_prefix()
    if prefix is None:
        raise Error("only a wheel holds the headers; a checkout has them in include/", {"code": "not_found"})
    return str(prefix / "include")


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


class Command:
    """The arguments of one run. Values in memory become files in a temporary folder, which `with` removes."""

    def __init__(self, name: str) -> None:
        self.words = [name]
        self.scratch = Scratch()
        self.folder = self.scratch.folder
        self.calls = 0

    def __enter__(self) -> Command:
        return self

    def __exit__(self, *_: object) -> None:
        self.scratch.__exit__()

    @naming_full_folder()
    def file(self, value: Any, name: str) -> str:
        """A path, a model or a tree of data, as a word of the command. A string is passed as it is."""
        if is_path(value):
            word = os.fspath(value)
            return word if isinstance(value, str) or not word.startswith("-") else os.path.join(".", word)
        path = self.folder / f"{name}.onnx"
        if isinstance(value, onnx.ModelProto):
            onnx.save(value, path)
        elif isinstance(value, Taps):
            value.save(path)
        elif hasattr(type(value), "model_proto"):  # what torch.onnx.export returns
            value.save(path, external_data=True)
        else:
            save(path, value)
        return str(path)

    def inputs(self, given: Any) -> Iterator[str]:
        """A path, the inputs of one call, or a list of those."""
        for call in given if isinstance(given, list) else [given]:
            is_whole = is_path(call) or isinstance(call, Mapping | tuple)
            self.calls += 1
            yield self.file(call if is_whole else (call,), f"call{self.calls - 1}.inputs")

    def recordings(self, given: Any) -> Iterator[str]:
        """A path, a pair of inputs and outputs, or a list of those."""
        for call in given if isinstance(given, list) else [given]:
            if is_path(call):
                yield self.file(call, "")
            elif isinstance(call, tuple) and len(call) == 2 and not any(map(is_path, call)):
                self.file(call[1], f"call{self.calls}.outputs")
                yield from self.inputs(tuple(call[0]) if isinstance(call[0], list) else call[0])
            else:
                raise TypeError(f"a recording is a path or the pair (inputs, outputs), not this {type(call).__name__}")

    def flag_values(self, name: str, value: Any) -> Iterator[str]:
        if name == "inputs":
            yield from self.inputs(value)
        elif name == "set" and not isinstance(value, str):
            # A flag for each path would make a set of each, and so let scores part from their boxes.
            sets = [value] if all(isinstance(path, str) for path in value) else value
            yield from (paths if isinstance(paths, str) else ",".join(paths) for paths in sets)
        elif isinstance(value, Mapping):
            for position, (key, item) in enumerate(value.items()):
                several = isinstance(item, list | tuple | range)
                text = (":" if name == "range" else ",").join(map(str, item)) if several else item
                yield f"{key}={self.file(item, f'value{position}') if name == 'value' else text}"
        else:
            for item in value if isinstance(value, list | tuple) else [value]:
                yield os.fspath(item) if is_path(item) else str(item)

    def run(self, flags: Mapping[str, Any]) -> Result:
        reports = {"text": self.folder / "report.txt"}
        if self.words[0] != "lint":
            reports["html"] = self.folder / "report.html"
        given = {name: value for name, value in flags.items() if value is not None and value is not False}
        given = {**reports, **given, "json": True}
        for name, value in given.items():
            flag = "--" + name.replace("_", "-")
            self.words += [flag] if value is True else [f"{flag}={text}" for text in self.flag_values(name, value)]
        done = self.scratch.run([tool_path(), *self.words], tool_environment())
        if done.returncode not in (0, 1, 3):
            parts = json.loads(self.shown(done.stdout)).get("error") if done.returncode == 2 and done.stdout else None
            log = self.shown(done.stderr)  # lines of progress come before the message
            message = log[max(log.rfind("error["), 0) :]
            raise Error(message or f"the tool ended by signal {-done.returncode}", parts)
        pages = {name: self.shown(Path(given[name]).read_bytes()) for name in reports}
        return Result(json.loads(self.shown(done.stdout)), pages["text"], pages.get("html"), done.returncode)

    def shown(self, output: bytes) -> str:
        """Without the temporary folder, which is gone when the report is read."""
        return output.decode(errors="replace").replace(f"{self.folder}{os.sep}", "").rstrip()
