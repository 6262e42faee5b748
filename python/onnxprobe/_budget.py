"""The memory limit of one recorded call."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._conversion import is_torch, to_array


class Budget:
    def __init__(self, limit: int) -> None:
        self.remaining = limit
        self.left_out = 0

    def keep(self, value: Any, *, copy: bool = True) -> NDArray[Any] | None:
        """The tensor as an array, or None if it exceeds what remains or the format cannot hold it."""
        try:
            size = value.numel() * value.element_size() if is_torch(value) else np.asarray(value).nbytes
            if size > self.remaining:
                self.left_out += 1
                return None
            array = to_array(value)
        except (KeyError, RuntimeError, TypeError, ValueError):
            return None
        self.remaining -= size
        return array.copy() if copy else array
