"""Whether `onnxprobe check --auto` passes correct exports of pretrained models, and fails faulty ones.

The expected outputs are PyTorch's. A variant counts as faulty if, in bare ONNX Runtime, its root mean square error is
more than ten times the correct export's. Every other fault is a weight that is scaled just enough for that.
The models are downloaded and exported once. ONNXPROBE_TOOL names the built tool (default: build/onnxprobe).
"""

import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from faults import bare, inject, options, tool
from faults.pretrained import SHORT, Pretrained
from faults.variants import Fault, Variants, scratch_file

FAULTS = 6  # for each model and precision
FAULTY = 10  # times the correct export's error
SUBTLE = 15  # the multiple that a subtle fault aims at
FIRST_NUDGE = {"float32": 1e-3, "float16": 0.1}  # large enough to stand out from rounding


@dataclass
class Row:
    correct: dict[str, Any]  # the tool's report
    level: str
    overflows: bool
    faulty: list[dict[str, Any]]


def multiple(report: dict[str, Any]) -> float:
    """Infinite where the tool gives none, as for a NaN or a wrong shape."""
    found = [leaf.get("floor_multiple") for call in report.get("calls", []) for leaf in call.get("leaves", [])]
    return max((math.inf if value is None else float(value) for value in found), default=math.inf)


def verdict(report: dict[str, Any]) -> str:
    codes = sorted({item["code"] for item in report.get("findings", []) + report.get("warnings", [])})
    return report.get("error") or ", ".join([report["verdict"].upper(), *codes])


class Judged(Variants):
    """Variants whose errors are measured against PyTorch's output."""

    def __init__(self, model: Pretrained, precision: str, scratch: Path) -> None:
        feeds, self.expected = model.call()
        super().__init__(model.file("float16" if precision == "float16" else model.exporter), feeds, scratch)
        self.precision, self.error = precision, bare.rms_error(self.correct.outputs[0], self.expected)
        self.latest = ""  # describes the variant that was last written

    def overflows(self) -> bool:
        """Whether true float16, with every tensor rounded, makes infinities and ruins the output."""
        halves = {name for name, tensor in self.tensors.items() if tensor.dtype == np.float16}
        self.candidate.write_bytes(bare.with_rounding(self.load(), halves).SerializeToString())
        output = bare.session(self.candidate, "none").run(None, self.feeds)[0]
        is_ruined = bare.rms_error(output, self.expected) > FAULTY * self.error
        return is_ruined and any(np.isinf(self.tensors[name]).any() for name in halves)

    def is_faulty(self, fault: Fault) -> bool:
        model, text = self.broken(fault)
        run = self.run(model)
        times = bare.rms_error(run.outputs[0], self.expected) / self.error if run else 0
        self.latest = f"{text}, with {times:.3g} times the correct error"
        return times > FAULTY

    def is_faulty_when_tuned(self, fault: Fault) -> bool:
        """Measures the effect of a first nudge, and scales the nudge in proportion."""
        run = self.run(self.broken(fault)[0])
        effect = bare.rms_error(run.outputs[0], self.correct.outputs[0]) if run else 0
        if not self.error < effect < math.inf:
            return False
        amount = FIRST_NUDGE[self.precision] * SUBTLE * self.error / effect
        return self.is_faulty(replace(fault, kind=partial(inject.nudge, amount=amount)))

    def write_fault(self, seed: int) -> str:
        if seed % 2:
            nudge = partial(inject.nudge, amount=FIRST_NUDGE[self.precision])
            next(self.faults(seed, [nudge], self.is_faulty_when_tuned))
        else:
            next(self.faults(seed, inject.KINDS, self.is_faulty))
        return self.latest


def run_trials(name: str, precision: str, seeds: range, keep: Path | None) -> Row:
    model = Pretrained(name)
    with scratch_file(model.folder) as scratch:
        judged = Judged(model, precision, scratch)
        flags = ["--auto", "--ignore-dtype", *tool.level_flags(judged.correct.level), *tool.ONE_THREAD]
        command = [str(tool.TOOL), "check", str(scratch), str(model.recording()), *flags]

        def check(label: str, text: str, should_match: bool, again: str = "") -> dict[str, Any]:
            report, _ = tool.report_of(command)
            if report.get("match") is not should_match:
                lines = [f"MISS: --models {name} --settings {precision} {again}", text]
                lines.append(f"check: {verdict(report)}, {multiple(report):.3g} times the floor")
                if keep:
                    lines.append(tool.kept(command, scratch, keep / name / f"auto-{precision}-{label}.onnx"))
                print("\n  ".join(lines), flush=True)
            return report

        overflows = precision == "float16" and judged.overflows()
        scratch.write_bytes(judged.file.read_bytes())
        correct = check("correct", "overflows in true float16" if overflows else "no fault", not overflows)
        # Where the conversion itself is broken, any fault would fail, and prove nothing.
        faulty = [
            check(str(seed), judged.write_fault(seed), False, f"--first-seed {seed} --faults 1")
            for seed in ([] if overflows else seeds)
        ]
    return Row(correct, judged.correct.level, overflows, faulty)


def print_table(rows: dict[tuple[str, str], Row]) -> None:
    print(
        "\n| Model | Precision | Correct export: multiple of the floor | Verdict | Faults that fail | Least multiple |"
    )
    print("|---" * 6 + "|")
    for (name, precision), row in rows.items():
        setting = precision + f", optimisation {row.level}" * (row.level != "all")
        failed = f"{sum(report.get('match') is False for report in row.faulty)} of {len(row.faulty)}"
        least = f"{min(map(multiple, row.faulty), default=math.inf):.3g}"
        faults = "none tried: it overflows in true float16 |" if row.overflows else f"{failed} | {least}"
        print(f"| {name} | {setting} | {multiple(row.correct):.2g} | {verdict(row.correct)} | {faults} |")
    sound = [row.correct.get("match") is True for row in rows.values() if not row.overflows]
    caught = [report.get("verdict") == "different" for row in rows.values() for report in row.faulty]
    print(f"\n{sum(sound)} of {len(sound)} correct exports pass, and {sum(caught)} of {len(caught)} faults fail")


def main() -> None:
    parser = options.parser(__doc__, list(SHORT))
    parser.add_argument("--settings", nargs="+", choices=list(FIRST_NUDGE), default=list(FIRST_NUDGE))
    given = parser.parse_args()
    for model in map(Pretrained, given.models):
        model.call()
        model.recording()
        model.file("float16")
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        jobs = {
            key: pool.submit(run_trials, key[0], key[1], options.seeds(given, FAULTS), given.keep)
            for key in product(given.models, given.settings)
        }
        print_table({key: job.result() for key, job in jobs.items()})


if __name__ == "__main__":
    main()
