"""Where a tensor's elements lie in its storage, which says what a write to one view does to another."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Slices and transposes need a few steps of NumPy's exact search. Beyond this many, views count as overlapping.
_OVERLAP_SEARCH_STEPS = 10_000


class Placement(NamedTuple):
    storage: int  # identifies the storage while it lives
    offset: int  # in bytes, as are the strides
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    item_size: int

    @staticmethod
    def of(tensor: Any) -> Placement | None:
        """None for a tensor without plain strides, such as a sparse or a nested one."""
        try:
            size = tensor.element_size()
            strides = tuple(stride * size for stride in tensor.stride())
            storage = tensor.untyped_storage()._cdata
            return Placement(storage, tensor.storage_offset() * size, tuple(tensor.shape), strides, size)
        except (RuntimeError, ValueError):
            return None

    def end(self) -> int:
        last = sum(max(length - 1, 0) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        return self.offset + last + self.item_size

    def within(self, memory: NDArray[np.uint8], dtype: Any = None) -> NDArray[Any]:
        """The same view of `memory`, which stands for the storage."""
        return np.ndarray(self.shape, dtype or f"V{self.item_size}", memory, self.offset, self.strides)

    def overlaps(self, other: Placement) -> bool:
        memory = self.stand_in(other)
        return np.may_share_memory(self.within(memory), other.within(memory), _OVERLAP_SEARCH_STEPS)

    def after_write(self, value: NDArray[Any], target: Placement, written: NDArray[Any]) -> NDArray[Any]:
        """What becomes of `value`, which lies here, when `written` is put at `target`."""
        memory = self.stand_in(target)
        self.within(memory, value.dtype)[...] = value
        target.within(memory, written.dtype)[...] = written
        return self.within(memory, value.dtype).view(type(value))

    def stand_in(self, other: Placement) -> NDArray[np.uint8]:
        """Room for both views. It costs no memory until it is written."""
        return np.empty(max(self.end(), other.end()), np.uint8)
