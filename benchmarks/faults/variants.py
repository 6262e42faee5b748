"""Seeded faulty variants of one model."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

from . import bare, disguise, inject
from .bare import Tensors

ATTEMPTS = 20_000
# A kind of fault gives way to the next after so many nodes, or so many variants that turned out harmless.
NODES_FOR_A_KIND, VARIANTS_FOR_A_KIND = 1000, 4


@dataclass
class Fault:
    kind: inject.Kind
    position: int  # of the node
    seed: tuple[int, int]


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """This process's name for variants. It and its namesakes are removed at the end."""
    file = folder / f"variant-{os.getpid()}.onnx"
    try:
        yield file
    finally:
        for stale in folder.glob(f"{file.stem}.*"):
            stale.unlink()


class Variants:
    """A correct model whose variants go to `candidate`, a file beside it, because they share its external data."""

    def __init__(self, file: Path, feeds: Tensors, candidate: Path) -> None:
        self.file, self.feeds, self.candidate = file, feeds, candidate

    @cached_property
    def correct(self) -> bare.Run:
        return bare.run_at_highest_level(self.file, self.feeds)

    @cached_property
    def tensors(self) -> Tensors:
        return bare.every_tensor(self.file, self.feeds, self.candidate.with_suffix(".exposed"))

    def load(self) -> onnx.ModelProto:
        return onnx.load(self.file, load_external_data=False)

    def run(self, model: onnx.ModelProto) -> bare.Run | None:
        """Saves the model as the candidate, and runs it at the level that suits the correct one."""
        self.candidate.write_bytes(model.SerializeToString())
        return bare.run(self.candidate, self.feeds, self.correct.level)

    def apply(self, fault: Fault, model: onnx.ModelProto) -> str | None:
        node = model.graph.node[fault.position]
        place = f"{node.op_type} {node.output[0]}"
        how = fault.kind(inject.Site(model, node, self.file.parent, self.tensors, np.random.default_rng(fault.seed)))
        return how and f"{place}: {how}"

    def broken(self, *faults: Fault) -> tuple[onnx.ModelProto, str]:
        """The model with these faults, and their description."""
        model = self.load()
        text = "; and ".join(str(self.apply(fault, model)) for fault in faults)
        disguise.prune(model)
        return model, text

    def faults(self, seed: int, kinds: list[inject.Kind], accept: Callable[[Fault], bool]) -> Iterator[Fault]:
        """The seed's faults that `accept` finds harmful. The seed also chooses the kind that is tried first."""
        random, model = np.random.default_rng(seed), self.load()
        turn, nodes, variants = seed, 0, 0
        for attempt in range(ATTEMPTS):
            if nodes == NODES_FOR_A_KIND or variants == VARIANTS_FOR_A_KIND:
                turn, nodes, variants = turn + 1, 0, 0
            nodes += 1
            fault = Fault(kinds[turn % len(kinds)], int(random.integers(len(model.graph.node))), (seed, attempt))
            if self.apply(fault, model):
                model, variants = self.load(), variants + 1
                if accept(fault):
                    yield fault
                    variants = VARIANTS_FOR_A_KIND
        raise RuntimeError(f"no fault of seed {seed} changes the outputs of {self.file}")
