"""How often `locate` names the first wrong tap of a port of a pretrained model, and the slip that was planted in it."""

import argparse
import random
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from faults import networks, ports
from faults.pretrained import Pretrained, export
from faults.tool import ONE_THREAD, TOOL, report_of

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
import onnxprobe

# Each model's port, its layers, and its slips with words of the cause that would be true.
SLIPS = {"epsilon": "epsilon", "scale": "constant", "transposed": "transposed"}
WITH_GELU = {**SLIPS, "gelu": "GELU", "no-bias": "left out"}
PORTS = {
    "minilm": (ports.bert, 6, WITH_GELU),
    "distilgpt2": (ports.gpt2, 6, WITH_GELU),
    "smollm2": (ports.llama, 30, SLIPS),
}
FEW = ("block", "last")


def network(name: str) -> tuple[Any, dict[str, Any]]:
    """With one sentence, since ports take no batch."""
    if name == "smollm2":
        repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
        module, arguments = networks.text(transformers.AutoModelForCausalLM, repository, dtype=torch.float32)
    else:
        module, arguments = Pretrained(name).network
    return module.eval(), {key: value[:1] for key, value in arguments.items()}


def references(name: str, module: Any, arguments: dict[str, Any], folder: Path) -> dict[str, Path]:
    with torch.no_grad(), onnxprobe.record(module, folder, activations="operators"):
        module(**arguments)
    if name == "smollm2":
        export(module, arguments, folder / "model.onnx", is_dynamo=True)
    model = folder / "model.onnx" if name == "smollm2" else Pretrained(name).file(Pretrained(name).exporter)
    return {"ONNX": model, "PyTorch's operators": folder / "call0.activations.onnx"}


def tapped(
    name: str, weights: ports.Weights, inputs: ports.Weights, slip: tuple[str, int] | None, file: Path, few: bool
) -> Any:
    taps = onnxprobe.Taps()

    def tap(label: str, value: ports.Array) -> None:
        if not few or label in FEW:
            taps(label, value)

    PORTS[name][0](weights, inputs, tap, lambda kind, layer: (kind, layer) == slip)
    taps.save(file)
    return {key: value for key, value in onnxprobe.load(file).items() if key != "(sources)"}


def first_changed(right: ports.Weights, wrong: ports.Weights) -> set[str]:
    """The taps from the first that the slip changes to the first that it changes by a hundred roundings."""
    names = set()
    for name, tap in right.items():
        change = np.linalg.norm(wrong[name].astype(float) - tap) / np.linalg.norm(tap.astype(float))
        if change > 0:
            names.add(name)
        # The reference has no tensor for these, so they cannot be shown to be wrong.
        if change > 100 * np.finfo(tap.dtype).eps and not name.startswith(("qkv", "attention")):
            return names
    return set()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(PORTS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    draw = random.Random(options.seed)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name in options.models:
        module, arguments = network(name)
        weights = {key: value.numpy() for key, value in module.model.state_dict().items()}
        inputs = {key: value.numpy() for key, value in arguments.items()}
        with tempfile.TemporaryDirectory() as scratch:
            folder, file = Path(scratch), Path(scratch, "taps.onnx")
            known = references(name, module, arguments, folder)
            settings = {"all taps": (weights, False), "a tap for each layer": (weights, True)}
            if name != "smollm2":  # which overflows float16
                settings["float16"] = ({key: value.astype(np.float16) for key, value in weights.items()}, False)
            for setting, (cast, few) in settings.items():
                right = None
                for slip in [None, *((kind, draw.randrange(PORTS[name][1])) for kind in PORTS[name][2])]:
                    taps = tapped(name, cast, inputs, slip, file, few)
                    right = right or taps
                    expected = first_changed(right, taps)
                    for kind, reference in known.items() if expected or not slip else ():
                        words = [TOOL, "locate", reference, file, "--inputs", folder / "call0.inputs.onnx", *ONE_THREAD]
                        report, seconds = report_of(list(map(str, words)))
                        row, tap = counts[f"{kind}, {setting}"], (report.get("tap") or {}).get("name")
                        row["slips" if slip else "correct"] += 1
                        row["named" if slip else "passed"] += tap in expected if slip else report.get("match", False)
                        causes = report.get("causes", [])
                        if slip and causes:
                            row["explained" if PORTS[name][2][slip[0]] in causes[0] else "other cause"] += 1
                        furthest = max(
                            (one["multiple"] or 0 for one in report.get("taps", []) if one["status"] == "right"),
                            default=0,
                        )
                        outcome = f"{report.get('verdict', report)} {tap} {tap in expected} {causes}"
                        figures = f"right taps up to {furthest:.2g} x the floor, {seconds:.1f} s"
                        print(name, kind, setting, slip, outcome, figures, file=sys.stderr)
    print("| Reference, taps | Correct ports that pass | First wrong tap | True cause | Another cause |")
    print("|---" * 5 + "|")
    for label, row in sorted(counts.items()):
        passed, named = f"{row['passed']} of {row['correct']}", f"{row['named']} of {row['slips']}"
        print(f"| {label} | {passed} | {named} | {row['explained']} | {row['other cause']} |")


if __name__ == "__main__":
    main()
