"""How often `onnxprobe locate` names the guilty node in pretrained models, and what it costs.

The models are downloaded once. ONNXPROBE_TOOL names the built tool (default: build/onnxprobe).
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

from faults import pretrained
from faults.trials import Subject

# A child starts with the peak memory of its parent, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def peak_mib(*command: object) -> int:
    return int(subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *map(str, command)]))


def accuracy(subject: Subject, name: str, seeds: range) -> None:
    trials = []
    for seed in seeds:
        trials.append(trial := subject.fault(seed))
        if not trial.is_exact:
            print(f"{name}, seed {seed}: {'only in the region' if trial.is_in_region else 'MISSED'}: {trial.fault}")
    exact, in_region = sum(t.is_exact for t in trials), sum(t.is_in_region for t in trials)
    suspects = statistics.mean(len(trial.report.get("region", [])) for trial in trials)
    print(f"{name}: {len(trials)} faults, {exact} exact, {in_region} in the region, {suspects:.1f} suspects on average")


def false_alarms(subject: Subject, name: str, _seeds: range) -> None:
    trials = subject.correct_variants()
    for trial in trials:
        if trial.is_really_wrong:
            print(f"{name}, {trial.fault}: wrong in bare ONNX Runtime too; locate says {trial.report.get('fault')}")
    trials = [trial for trial in trials if not trial.is_really_wrong]
    alarms = [trial.fault for trial in trials if not trial.report.get("match")]
    print(f"{name}: {len(trials)} correct variants, {len(alarms)} false alarms", *alarms)


def speed(subject: Subject, name: str, seeds: range) -> None:
    times = [(subject.fault(seed).seconds, subject.baseline_seconds()) for seed in seeds[:4]]
    print(
        f"{name}: locate against loading and running both:", *(f"{a:.2f}/{b:.2f} s = {a / b:.1f}x;" for a, b in times)
    )


def memory(subject: Subject, name: str, seeds: range) -> None:
    """With a batch that is large enough for the tensors to exceed the budget several times."""
    subject.fault(seeds[0])
    copies = {"minilm": 32, "resnet18": 16, "distilgpt2": 8}[name]
    np.savez(subject.inputs, allow_pickle=False, **{key: x.repeat(copies, 0) for key, x in subject.feeds.items()})
    run = ["--runtime-threads", 1, "-o", subject.candidate.with_suffix(".outputs.npz")]
    sessions = sum(
        peak_mib(subject.tool, "run", file, subject.inputs, *run) for file in (subject.file, subject.candidate)
    )
    peaks = (f"{peak_mib(*subject.command('--memory', size))} MiB with --memory {size};" for size in ("256M", "64G"))
    print(f"{name}: the two sessions take {sessions} MiB; locate takes", *peaks)


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, false_alarms, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(pretrained.MAKERS), default=list(pretrained.MAKERS))
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=40, help="for each model")
    options = parser.parse_args()
    tool = Path(os.environ.get("ONNXPROBE_TOOL", "build/onnxprobe")).resolve()
    for name in options.models:
        model, feeds = pretrained.prepared(name)
        variant = f"variant-{os.getpid()}"
        try:
            subject = Subject(tool, model, feeds, model.with_stem(variant))
            for part in options.parts:
                parts[part](subject, name, range(options.first_seed, options.first_seed + options.faults))
        finally:
            for file in model.parent.glob(f"{variant}.*"):
                file.unlink()


if __name__ == "__main__":
    main()
