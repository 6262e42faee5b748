"""How often `onnxprobe locate` names the guilty node in pretrained models, and what it costs.

The models are downloaded and exported once. ONNXPROBE_TOOL names the built tool (default: build/onnxprobe).
Times are CPU time on one thread, as a multiple of loading and running both models once in bare ONNX Runtime.
"""

import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from faults import options, settings, tool
from faults.pretrained import Pretrained
from faults.trials import Trial
from faults.variants import scratch_file

FAULTS = {"minilm": 10, "resnet18": 10, "distilgpt2": 4}  # in each setting; fewer where a trial is dear
BATCH_COPIES = {"minilm": 32, "resnet18": 16, "distilgpt2": 8}  # so that the tensors exceed 256M several times
SLOW = 10  # A trial that takes more times the baseline than this gets a line of its own.
# A child starts with the peak memory of its parent, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
if subprocess.run(sys.argv[1:], capture_output=True).returncode not in (0, 1, 3):
    sys.exit("the tool gave no verdict")
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def is_right(setting: str, trial: Trial) -> bool:
    if setting == "correct":
        return trial.is_calm
    return trial.is_in_region if setting == "submodules" else trial.is_exact


def answer(trial: Trial) -> str:
    report = trial.report
    if "error" in report:
        return str(report["error"])
    culprits = [
        f"{'proven ' * fault['proven']}{fault['culprit']['op']} {fault['culprit']['outputs'][0]}"
        for fault in report.get("faults", [])
    ]
    codes = [finding["code"] for finding in report.get("findings", [])]
    return ", ".join([report["fault"] or "match", *culprits, f"{len(report['region'])} suspects", *codes])


def run_trials(name: str, setting: str, seeds: range, keep: Path | None) -> list[Trial]:
    """Prints each miss, false proof and slow trial as it comes."""
    model, trials = Pretrained(name), []
    with scratch_file(model.folder) as scratch:
        for seed, trial in settings.SETTINGS[setting][1](model, scratch, seeds):
            trials.append(trial)
            flaws = ["MISS"] * (not is_right(setting, trial)) + ["FALSE PROOF"] * (not all(trial.proofs))
            if flaws := flaws + [f"SLOW ({trial.slowness:.0f}x)"] * (trial.slowness > SLOW):
                again = f"--models {name} --settings {setting}" + f" --first-seed {seed} --faults 1" * bool(
                    trial.broken
                )
                broken = sorted(set().union(*trial.broken))
                lines = [f"{', '.join(flaws)}: {again}", f"{trial.fault} {broken}", f"locate: {answer(trial)}"]
                if keep:
                    lines.append(tool.kept(trial.command, scratch, keep / name / f"{setting}-{seed}.onnx"))
                print("\n  ".join(lines), flush=True)
    return trials


def print_table(results: dict[tuple[str, str], list[Trial]], names: list[str], chosen: list[str]) -> None:
    columns = ["Setting", *names, "Right", "The very node", "Proven", "False proofs", "Time"]
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for setting in chosen:
        groups = [results[name, setting] for name in names]
        trials = [trial for group in groups for trial in group]
        shares = [f"{sum(is_right(setting, trial) for trial in group)} of {len(group)}" for group in [*groups, trials]]
        faults = sum(len(trial.broken) for trial in trials)
        very = sum(trial.names(trial.broken) for trial in trials) if faults else ""
        proven = f"{sum(sum(trial.proofs) for trial in trials)} of {faults}" if faults else ""
        false = sum(trial.proofs.count(False) for trial in trials)
        time = f"{statistics.median(trial.slowness for trial in trials):.1f}x"
        print("|", " | ".join(map(str, [settings.SETTINGS[setting][0], *shares, very, proven, false, time])), "|")
    print()
    for name in names:
        times = [trial.slowness for setting in chosen for trial in results[name, setting]]
        print(f"{name}: locate takes {statistics.median(times):.1f}x in the median, and at most {max(times):.1f}x")
    if "correct" in chosen:
        reports = [trial.report for name in names for trial in results[name, "correct"]]
        print(
            f"The outputs of {sum(r.get('match') is False for r in reports)} of {len(reports)} correct variants differ"
        )


def peak_mib(*command: object) -> int:
    return int(subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *map(str, command)]))


def memory(name: str, seed: int) -> str:
    model = Pretrained(name)
    with scratch_file(model.folder) as scratch:
        subject = settings.subject(model, model.exporter, scratch)
        subject.fault(seed)
        batch = {key: x.repeat(BATCH_COPIES[name], 0) for key, x in subject.feeds.items()}
        np.savez(subject.inputs, allow_pickle=False, **batch)
        run = [subject.inputs, "--runtime-threads", 1, "-o", scratch.with_suffix(".outputs.npz")]
        session = peak_mib(tool.TOOL, "run", subject.file, *run)
        peaks = [f"{peak_mib(*subject.command('--memory', size))} MiB with --memory {size}" for size in ("256M", "64G")]
    return f"{name}: running one model takes {session} MiB; locate takes {', and '.join(peaks)}"


def main() -> None:
    parser = options.parser(__doc__, list(FAULTS))
    parser.add_argument("--settings", nargs="+", choices=[*settings.SETTINGS, "memory"])
    given = parser.parse_args()
    parts = given.settings or [*settings.SETTINGS, "memory"]
    chosen = [part for part in parts if part != "memory"]
    for name in given.models:
        settings.prepare(Pretrained(name))
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        jobs = {
            (name, setting): pool.submit(run_trials, name, setting, options.seeds(given, FAULTS[name]), given.keep)
            for setting, name in product(chosen, given.models)
        }
        peaks = [pool.submit(memory, name, given.first_seed) for name in given.models if "memory" in parts]
        if chosen:
            print_table({key: job.result() for key, job in jobs.items()}, given.models, chosen)
        for peak in peaks:
            print(peak.result())


if __name__ == "__main__":
    main()
