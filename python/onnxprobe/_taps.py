"""The tensors that a model which was written by hand computes on its way."""

from __future__ import annotations

import mmap
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._caller import user_source
from ._conversion import Converter, copy_to_array
from ._writing import write_tree

_SOURCES = "(sources)"


class Taps:
    """Copies of a port's tensors, in the order in which they were made. `locate` takes it as its candidate.

    Beyond `memory` bytes, the copies wait in temporary files.
    """

    def __init__(self, memory: int = 256 << 20) -> None:
        self._memory = memory
        self._arrays: dict[str, NDArray[Any]] = {}
        self._sources: list[str] = []
        self._numbers: dict[str, int] = {}  # the latest of each name that has repeated
        self._in_memory: list[str] = []
        self._bytes_in_memory = 0

    def __call__(self, name: str, value: Any) -> None:
        """Copies a tensor, or each tensor of a tree, and notes the caller's line. A name that repeats is numbered."""
        tensors = list(_named_tensors(name, Converter(copy_to_array).convert(value)))
        if not tensors:
            raise TypeError(f"the tap {name!r} holds no tensor")
        for wanted, array in tensors:
            free = wanted
            while free in self._arrays or free == _SOURCES:
                self._numbers[wanted] = self._numbers.get(wanted, 0) + 1
                free = f"{wanted}#{self._numbers[wanted]}"
            self._arrays[free] = array
            self._sources.append(user_source())
            if array.size and array.dtype != object:
                self._in_memory.append(free)
                self._bytes_in_memory += array.nbytes
        if self._bytes_in_memory > self._memory:
            self._spill()

    def __len__(self) -> int:
        return len(self._arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes them as a dict, whose last item "(sources)" holds their lines. Many get a data file beside it."""
        # A single file is put together in memory.
        largest_single_file = 256 << 20
        tree = {**self._arrays, _SOURCES: np.array(self._sources, object)}
        write_tree(Path(path), tree, external_above=largest_single_file)

    def _spill(self) -> None:
        """The file has no name, and its mapping keeps it. So nothing is left behind, however the program ends."""
        with tempfile.TemporaryFile() as file:
            for name in self._in_memory:
                file.write(self._arrays[name].reshape(-1).view(np.uint8).data)
            file.flush()
            mapped = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        for name in self._in_memory:
            array = self._arrays[name]
            self._arrays[name] = mapped[: array.nbytes].view(array.dtype).reshape(array.shape)
            mapped = mapped[array.nbytes :]
        self._in_memory, self._bytes_in_memory = [], 0


def _named_tensors(name: str, tree: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(tree, Mapping | list | tuple):
        for key, item in enumerate(tree) if isinstance(tree, list | tuple) else tree.items():
            yield from _named_tensors(f"{name}.{key}", item)
    elif tree is not None:
        yield name, np.asarray(tree, object if isinstance(tree, str) else None)
