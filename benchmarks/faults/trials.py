"""Makes faulty and correct variants of a model, and runs `onnxprobe locate` on them."""

import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import disguise, inject
from .pretrained import Feeds

TOLERANCE = 1e-4  # both atol and rtol


@dataclass
class Trial:
    fault: str
    guilty: set[str]
    report: dict[str, Any]
    seconds: float
    is_really_wrong: bool = False  # a harmless rewrite on which bare ONNX Runtime gives wrong outputs

    @property
    def is_exact(self) -> bool:
        return bool(self.report.get("culprit")) and set(self.report["culprit"]["outputs"]) <= self.guilty

    @property
    def is_in_region(self) -> bool:
        region = self.report.get("region", [])
        return len(region) <= 12 and any(set(node["outputs"]) <= self.guilty for node in region)


class Subject:
    """A model whose variants go to `candidate`, a file beside it, because they share its external data."""

    def __init__(self, tool: Path, model: Path, feeds: Feeds, candidate: Path) -> None:
        self.tool, self.file, self.feeds, self.candidate = tool, model, feeds, candidate
        self.inputs = candidate.with_suffix(".npz")
        np.savez(self.inputs, allow_pickle=False, **feeds)
        exposed = self.load()
        count = len(exposed.graph.output)
        names = [name for node in exposed.graph.node for name in node.output if name]
        exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        candidate.write_bytes(exposed.SerializeToString())
        results = disguise.session(candidate, "none").run(None, feeds)
        self.expected = [result.copy() for result in results[:count]]
        self.types = {name: (np.asarray(x).dtype, np.shape(x)) for name, x in zip(names, results[count:], strict=True)}

    def load(self) -> onnx.ModelProto:
        return onnx.load(self.file, load_external_data=False)

    def differs(self, failing: bool) -> bool:
        """Whether the candidate runs and is wrong, or with `failing`, whether it loads and then fails to run."""
        try:
            loaded = disguise.session(self.candidate)
        except Exception:
            return False
        try:
            actual = loaded.run(None, self.feeds)
        except Exception:
            return failing
        pairs = zip(actual, self.expected, strict=True)
        # Twice the tolerance, so that no verdict hangs on the last bit.
        return not failing and any(
            a.shape != e.shape or not np.allclose(a, e, 2 * TOLERANCE, 2 * TOLERANCE) for a, e in pairs
        )

    def fault(self, seed: int, *flags: str, failing: bool = False) -> Trial:
        """The kinds of fault take turns by seed, and odd seeds are fused."""
        random = np.random.default_rng(seed)
        for attempt in range(10_000):
            model = self.load()
            kind = inject.KINDS[(seed + attempt // 200) % len(inject.KINDS)]
            node = model.graph.node[random.integers(len(model.graph.node))]
            op, output = node.op_type, node.output[0]
            guilty = set(node.output)
            if (how := kind(inject.Site(model, node, self.file.parent, self.types, random))) is None:
                continue
            disguise.prune(model)
            if seed % 2:
                try:
                    broken, model = model, disguise.fused(model, self.candidate)
                except Exception:
                    continue
                guilty = disguise.heirs(broken, output, model)
            names = disguise.scramble(model, random)
            self.candidate.write_bytes(model.SerializeToString())
            if self.differs(failing):
                text = f"{kind.__name__}: {op} {output}: {how}{', fused' * (seed % 2)}"
                return self.locate(text, {names[name] for name in guilty}, *flags)
        raise RuntimeError(f"no fault of seed {seed} changes the outputs")

    def correct_variants(self) -> list[Trial]:
        rewrites: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
            "renamed": lambda model: model,
            "with identities": disguise.with_identities,
            "with identities, fused": lambda model: disguise.fused(disguise.with_identities(model), self.candidate),
            "commuted": disguise.commuted,
            "commuted and fused": lambda model: disguise.fused(disguise.commuted(model), self.candidate),
            "lightly fused": lambda model: disguise.fused(model, self.candidate, "basic"),
            "fused": lambda model: disguise.fused(model, self.candidate),
            "fused and laid out anew": lambda model: disguise.fused(model, self.candidate, "all"),
        }
        trials = []
        for name, rewrite in rewrites.items():
            model = rewrite(self.load())
            disguise.scramble(model, np.random.default_rng(0))
            self.candidate.write_bytes(model.SerializeToString())
            trials.append(self.locate(name, set()))
            trials[-1].is_really_wrong = not trials[-1].report.get("match") and self.differs(failing=False)
        return trials

    def command(self, *flags: str) -> list[str]:
        words = [self.tool, "locate", self.file, self.candidate, "--inputs", self.inputs, "--atol", TOLERANCE]
        return [str(word) for word in [*words, "--rtol", TOLERANCE, "--runtime-threads", 1, "--json", *flags]]

    def locate(self, fault: str, guilty: set[str], *flags: str) -> Trial:
        start = time.perf_counter()
        done = subprocess.run(self.command(*flags), capture_output=True, text=True)
        seconds = time.perf_counter() - start
        return Trial(
            fault, guilty, json.loads(done.stdout) if done.returncode in (0, 1) else {"error": done.stderr}, seconds
        )

    def baseline_seconds(self) -> float:
        """Loading and running both models once, in bare ONNX Runtime."""
        start = time.perf_counter()
        for file in (self.file, self.candidate):
            disguise.session(file).run(None, self.feeds)
        return time.perf_counter() - start
