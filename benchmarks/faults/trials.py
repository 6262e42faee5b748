"""Runs `onnxprobe locate` on variants of a model, and scores its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import bare, disguise, inject, tool, truth
from .bare import Tensors
from .variants import Fault, Variants

TOLERANCE = 1e-4  # both atol and rtol, between float32 models
MOST_SUSPECTS = 12
ACCUSATIONS = {"optimizer", "random", "swapped-inputs"}  # findings that no correct variant may get


@dataclass
class Trial:
    fault: str
    broken: list[set[str]]  # for each fault, the outputs of the broken node
    guilty: list[set[str]]  # and with them those of the nodes that the reference cannot tell from it
    command: list[str]
    report: dict[str, Any]
    slowness: float  # the tool's time over that of loading and running both models once

    def names(self, groups: list[set[str]]) -> bool:
        """Whether the first culprit lies in the only group, or else whether each group has one culprit."""
        faults = self.report.get("faults", []) if len(groups) > 1 else [self.report]
        culprits = [set(fault["culprit"]["outputs"]) for fault in faults if fault.get("culprit")]
        is_blame = self.report.get("fault") != "drift" and len(culprits) == len(groups)
        return is_blame and all(any(culprit & group for culprit in culprits) for group in groups)

    @property
    def is_exact(self) -> bool:
        return self.names(self.guilty)

    @property
    def is_in_region(self) -> bool:
        region = self.report.get("region", [])
        return len(region) <= MOST_SUSPECTS and any(set(node["outputs"]) & self.broken[0] for node in region)

    @property
    def is_calm(self) -> bool:
        codes = {finding["code"] for finding in self.report.get("findings", [])}
        return bool(self.report.get("match") or self.report.get("fault") == "drift") and not codes & ACCUSATIONS

    @property
    def proofs(self) -> list[bool]:
        """For each culprit that is called proven, whether it is guilty."""
        proven = [set(fault["culprit"]["outputs"]) for fault in self.report.get("faults", []) if fault["proven"]]
        return [any(culprit & group for group in self.guilty) for culprit in proven]


class Subject(Variants):
    """Variants to be located. At first the reference is the model itself; `settings` changes that."""

    def __init__(self, program: Path, file: Path, feeds: Tensors, candidate: Path) -> None:
        super().__init__(file, feeds, candidate)
        self.program, self.inputs = program, candidate.with_suffix(".npz")
        np.savez(self.inputs, allow_pickle=False, **feeds)
        self.reference, self.expected = file, self.correct
        self.atol = self.rtol = TOLERANCE
        self.kinds = inject.KINDS
        self.shared: set[str] | None = None  # the tensors that the reference has too, or None for all
        self.is_renamed = True
        self.is_in_body = False

    def is_wrong(self, run: bare.Run | None) -> bool:
        # Twice the tolerance, so that no verdict hangs on the last bit.
        return run is not None and any(
            actual.shape != expected.shape or not np.allclose(actual, expected, 2 * self.rtol, 2 * self.atol)
            for actual, expected in zip(run.outputs, self.expected.outputs, strict=True)
        )

    def fault(self, seed: int, *flags: str, fuse: bool = False) -> Trial:
        return self.search(seed, lambda fault: self.trial([fault], fuse, *flags))

    def two_faults(self, seed: int) -> Trial:
        """Each of them alone makes the outputs wrong."""

        def is_harmful(fault: Fault) -> bool:
            return self.is_wrong(self.run(self.broken(fault)[0]))

        faults = self.faults(seed, self.kinds, is_harmful)
        while True:
            first, second = next(faults), next(faults)
            if first.position != second.position and (trial := self.trial([first, second], fuse=False)):
                return trial

    def search(self, seed: int, attempt: Callable[[Fault], Trial | None]) -> Trial:
        trials: list[Trial | None] = []

        def accept(fault: Fault) -> bool:
            trials.append(attempt(fault))
            return trials[-1] is not None

        next(self.faults(seed, self.kinds, accept))
        assert trials[-1]
        return trials[-1]

    def trial(self, faults: list[Fault], fuse: bool, *flags: str) -> Trial | None:
        """None if bare ONNX Runtime cannot run the variant, or finds it right. The tool then never sees it."""
        graph = self.load().graph
        nodes = [graph.node[fault.position] for fault in faults]
        model, text = self.broken(*faults)
        broken = guilty = [set(node.output) for node in nodes]
        if faults[0].kind in inject.CONVERTERS_KINDS:
            broken = guilty = [inject.edited_outputs(graph, model.graph)]
        elif not {node.output[0] for node in nodes} <= {node.output[0] for node in model.graph.node}:
            return None
        if fuse:
            try:
                unfused, model = model, disguise.fused(model, self.candidate)
            except Exception:
                return None
            broken = guilty = [disguise.heirs(unfused, node.output[0], model) for node in nodes]
        elif self.shared is not None:
            # A quantised unit's inner tensors are integers.
            floats = {name for name, x in self.tensors.items() if x.dtype.kind == "f" or x.dtype in ("uint8", "int32")}
            guilty = [truth.inseparable(graph, node.output[0], self.shared, floats) for node in nodes]
        if self.is_renamed:
            names = disguise.scramble(model, np.random.default_rng(faults[0].seed))
            broken, guilty = ([{names[x] for x in group if x in names} for group in kind] for kind in (broken, guilty))
        run = self.run(disguise.within_a_branch(model) if self.is_in_body else model)
        if run is None or not self.is_wrong(run):
            return None
        return self.locate(text + ", fused" * fuse, broken, guilty, run, *flags)

    def harmless(self, name: str, model: onnx.ModelProto) -> Trial:
        if self.is_renamed:
            disguise.scramble(model, np.random.default_rng(0))
        self.candidate.write_bytes(model.SerializeToString())
        return self.locate(name, [], [], self.correct)

    def command(self, *flags: str) -> list[str]:
        words = [self.program, "locate", self.reference, self.candidate, "--inputs", self.inputs]
        words += ["--atol", f"{self.atol:.3g}", "--rtol", f"{self.rtol:.3g}"]
        return [str(word) for word in [*words, *tool.level_flags(self.correct.level), *tool.ONE_THREAD, *flags]]

    def locate(self, fault: str, broken: list[set[str]], guilty: list[set[str]], run: bare.Run, *flags: str) -> Trial:
        command = self.command(*flags)
        report, seconds = tool.report_of(command)
        return Trial(fault, broken, guilty, command, report, seconds / (run.seconds + self.expected.seconds))
