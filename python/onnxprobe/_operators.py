"""The log of a call's operators, and of the tensors that flow between them."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._aliases import Placement
from ._budget import Budget

# Each call would store the whole model again, and its transposes. A node is found guilty without its weight, which only
# tells how that differs.
_WEIGHTS_SHARE, _LEAST_FOR_WEIGHTS = 32, 2**26


class Origin(NamedTuple):
    """Where an operator ran: the innermost submodule's name, and the user's line."""

    module: str
    source: str


class _Write(NamedTuple):
    target: Placement
    output: int  # the index of the writing operator's output
    origin: Origin


class _Sighting(NamedTuple):
    """What is known of a tensor. The reference is weak, so that the program frees its tensors as it always does."""

    tensor: weakref.ref[Any]
    latest_index: int
    placement: Placement | None
    writes_seen: int  # how many writes to its storage the value at that index includes


class OperatorLog:
    def __init__(self, model: Any, budget: Budget) -> None:
        self.budget = budget
        self.room_for_weights = max(budget.remaining // _WEIGHTS_SHARE, _LEAST_FOR_WEIGHTS)
        self.values: list[NDArray[Any] | None] = []
        self.names: list[str] = []
        self.steps: list[dict[str, Any]] = []
        self.sightings: dict[int, _Sighting] = {}  # by the tensor's id
        self.writes: defaultdict[int, list[_Write]] = defaultdict(list)  # by storage
        # Holding the tensors keeps their ids and storages from being reused.
        self.named = {
            id(tensor): (name, tensor) for name, tensor in (*model.named_buffers(), *model.named_parameters())
        }
        # For each parameter's storage: by index, the tensors in it whose values are not taken until the call ends.
        placements = map(Placement.of, model.parameters())
        self.borrowed: dict[int, dict[int, Any]] = {placement.storage: {} for placement in placements if placement}

    def read(self, tensor: Any) -> int:
        """The index of the tensor's present value."""
        sighting, placement = self.sightings.get(id(tensor)), Placement.of(tensor)
        if sighting is None or sighting.tensor() is not tensor or sighting.placement != placement:
            return self.add_tensor(tensor, self.named.get(id(tensor), ("",))[0])
        if placement is None or len(self.writes[placement.storage]) == sighting.writes_seen:
            return sighting.latest_index
        index = sighting.latest_index
        unseen = [
            write
            for write in self.writes[placement.storage][sighting.writes_seen :]
            if placement.overlaps(write.target)
        ]
        for write in unseen:
            before = index
            index = self.add_tensor(tensor) if write is unseen[-1] else self.replay(write, before, placement)
            self.add_step("write through a view", write.origin, [before, write.output], [index])
        self.note_sighting(tensor, index, placement)
        return index

    def replay(self, write: _Write, before: int, placement: Placement) -> int:
        """Adds the value that a tensor had between two writes, when nothing read it."""
        value, written = self.values[before], self.values[write.output]
        if value is None or written is None:
            self.budget.left_out += 1
            return self.add_value(None)
        return self.add_value(self.budget.keep(placement.after_write(value, write.target, written)))

    def before_writing(self, tensors: Iterable[Any]) -> None:
        """Copies what was borrowed from a parameter that is about to change."""
        for placement in map(Placement.of, tensors):
            borrowed = self.borrowed.get(placement.storage) if placement else None
            while borrowed:
                index, tensor = borrowed.popitem()
                self.values[index] = self.budget.keep(tensor)

    def add_operator(self, op: str, origin: Origin, inputs: list[int], results: list[Any], written: list[Any]) -> None:
        outputs = []
        for tensor in results + [tensor for tensor in written if not any(tensor is result for result in results)]:
            if any(tensor is target for target in written) and (placement := Placement.of(tensor)):
                self.writes[placement.storage].append(_Write(placement, len(self.values), origin))
            outputs.append(self.add_tensor(tensor))
        if inputs or outputs:  # the profiler's markers have neither
            self.add_step(op, origin, inputs, outputs)

    def add_step(self, op: str, origin: Origin, inputs: list[int], outputs: list[int]) -> None:
        indices = {"inputs": np.array(inputs, np.int64), "outputs": np.array(outputs, np.int64)}
        self.steps.append({"op": op, "module": origin.module, "source": origin.source, **indices})

    def add_tensor(self, tensor: Any, name: str = "") -> int:
        placement = Placement.of(tensor)
        if placement and placement.storage in self.borrowed:
            index = self.add_value(None, name)
            self.borrowed[placement.storage][index] = tensor.detach()  # a view of its own, which `t_` cannot reshape
        else:
            index = self.add_value(self.budget.keep(tensor), name)
        self.note_sighting(tensor, index, placement)
        return index

    def add_value(self, value: NDArray[Any] | None, name: str = "") -> int:
        self.values.append(value)
        self.names.append(name)
        return len(self.values) - 1

    def note_sighting(self, tensor: Any, index: int, placement: Placement | None) -> None:
        writes_seen = len(self.writes[placement.storage]) if placement else 0
        self.sightings[id(tensor)] = _Sighting(weakref.ref(tensor), index, placement, writes_seen)

    def finish(self) -> dict[str, Any]:
        """The log's part of the steps file. Parameters have a share of the budget: small ones first, views last."""
        borrowed = {index: tensor for tensors in self.borrowed.values() for index, tensor in tensors.items()}
        for index in sorted(borrowed, key=lambda index: (not self.names[index], borrowed[index].numel(), index)):
            self.room_for_weights -= borrowed[index].numel() * borrowed[index].element_size()
            if self.room_for_weights >= 0:
                self.values[index] = self.budget.keep(borrowed[index], copy=False)
        return {"tensors": self.values, "names": self.names, "operators": self.steps, "left_out": self.budget.left_out}
