"""The settings in which `locate` is tried: what the reference is, and what the candidate."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from . import bare, disguise, inject, truth
from .pretrained import Pretrained
from .tool import TOOL
from .trials import Subject, Trial

Trials = Iterator[tuple[int, Trial]]  # each with its seed
EXPORTERS = ("torchscript", "dynamo")
ROUNDING_ROOM = 1.5  # A converted model's tolerance is this many times the correct one's largest error.
TIGHT = 1e-9  # Rounding alone exceeds this tolerance, so the tool has to look for a cause.


def int8_forms(model: Pretrained) -> list[str]:
    """As ONNX Runtime advises: dynamic for transformers, static for convolutions. The small MiniLM has both."""
    forms = {"minilm": ["dynamic-int8", "static-int8"], "resnet18": ["static-int8"]}
    return forms.get(model.name, ["dynamic-int8"])


def prepare(model: Pretrained) -> None:
    """Fills the cache, so that trials can run side by side and without PyTorch."""
    published = ["published", "published-int8"] * (model.name == "minilm")
    for form in [*EXPORTERS, "float16", *int8_forms(model), *published]:
        model.file(form)
    for depth in ("submodules", "operators"):
        model.recording(depth)
        model.sketches(depth)
    model.call()


def subject(model: Pretrained, form: str, scratch: Path, reference: str | None = None) -> Subject:
    """`reference` is another form of the model, or the depth of a recording."""
    feeds, output = model.call()
    if form.startswith("published"):
        feeds["token_type_ids"] = np.zeros_like(feeds["input_ids"])
    made = Subject(TOOL, model.file(form), feeds, scratch)
    if reference in ("submodules", "operators"):
        made.reference = model.recording(reference) / "call0.activations.onnx"
        made.inputs = made.reference.with_name("call0.inputs.onnx")
        made.expected = replace(made.correct, outputs=[output])
        made.is_renamed = False  # The scopes in a node's name are fair evidence of its submodule.
    elif reference:
        made.reference = model.file(reference)
        made.expected = bare.run_at_highest_level(made.reference, feeds)
    return made


def in_turn(seeds: range, forms: list[str], make: Callable[[str], Subject]) -> Trials:
    """The forms take turns by seed."""
    for index, form in enumerate(forms):
        if own := [seed for seed in seeds if seed % len(forms) == index]:
            made = make(form)
            for seed in own:
                trial = made.fault(seed)
                yield seed, replace(trial, fault=f"{form}: {trial.fault}")


def same_export(model: Pretrained, scratch: Path, seeds: range) -> Trials:
    made = subject(model, model.exporter, scratch)
    return ((seed, made.fault(seed, fuse=seed % 2 == 1)) for seed in seeds)


def converters_faults(model: Pretrained, scratch: Path, seeds: range) -> Trials:
    made = subject(model, model.exporter, scratch)
    made.kinds = inject.CONVERTERS_KINDS
    return ((seed, made.fault(seed)) for seed in seeds)


def in_a_body(model: Pretrained, scratch: Path, seeds: range) -> Trials:
    made = subject(model, model.exporter, scratch)
    made.reference, made.is_in_body = scratch.with_suffix(".reference.onnx"), True
    made.reference.write_bytes(disguise.within_a_branch(made.load()).SerializeToString())
    made.kinds = inject.KINDS + inject.CONVERTERS_KINDS
    return ((seed, made.fault(seed)) for seed in seeds)


def two_faults(model: Pretrained, scratch: Path, seeds: range) -> Trials:
    made = subject(model, model.exporter, scratch)
    return ((seed, made.two_faults(seed)) for seed in seeds)


def other_exporter(model: Pretrained, scratch: Path, seeds: range) -> Trials:
    def make(form: str) -> Subject:
        made = subject(model, form, scratch, EXPORTERS[1 - EXPORTERS.index(form)])
        reference = truth.sketches(bare.every_tensor(made.reference, made.feeds, scratch).values())
        made.shared = truth.shared_by_value(made.tensors, reference)
        return made

    return in_turn(seeds, list(EXPORTERS), make)


def converted(model: Pretrained, form: str, scratch: Path) -> Subject:
    made = subject(model, form, scratch, model.exporter)
    made.atol, made.rtol = ROUNDING_ROOM * float(np.abs(made.correct.outputs[0] - made.expected.outputs[0]).max()), 0
    made.shared = truth.shared_by_name(made.load().graph, onnx.load(made.reference, load_external_data=False).graph)
    if form != "float16":
        made.kinds = [inject.scale, inject.zero_point, *inject.KINDS]
    return made


def float16(model: Pretrained, scratch: Path, seeds: range) -> Trials:
    return in_turn(seeds, ["float16"], lambda form: converted(model, form, scratch))


def int8(model: Pretrained, scratch: Path, seeds: range) -> Trials:
    return in_turn(seeds, int8_forms(model), lambda form: converted(model, form, scratch))


def recorded(model: Pretrained, scratch: Path, seeds: range, depth: str) -> Trials:
    def make(form: str) -> Subject:
        made = subject(model, form, scratch, depth)
        made.shared = truth.shared_by_value(made.tensors, model.sketches(depth))
        return made

    return in_turn(seeds, list(EXPORTERS), make)


def correct(model: Pretrained, scratch: Path, _seeds: range) -> Trials:
    """No seed is involved, so the trials are numbered instead."""
    usual, other = sorted(EXPORTERS, key=lambda form: form != model.exporter)
    pairs = [(other, usual), *((form, usual) for form in ["float16", *int8_forms(model)])]
    pairs += [(usual, "submodules"), (other, "operators")]
    pairs += [("published-int8", "published")] * (model.name == "minilm")
    for number, (form, reference) in enumerate(pairs):
        made = subject(model, form, scratch, reference)
        made.atol = made.rtol = TIGHT
        yield number, made.harmless(f"{form} against {reference}", made.load())
    made = subject(model, usual, scratch)
    for number, name in enumerate(["fused", "fused and laid out anew"], len(pairs)):
        made.atol = made.rtol = TIGHT
        yield number, made.harmless(name, disguise.REWRITES[name](made.load(), scratch))


SETTINGS: dict[str, tuple[str, Callable[[Pretrained, Path, range], Trials]]] = {
    "same": ("The same export, half of them fused", same_export),
    "converter": ("Nodes inserted or dropped, a wrong layout, another layer's weight", converters_faults),
    "body": ("Any of those faults, within an If", in_a_body),
    "exporter": ("The other exporter as the reference", other_exporter),
    "float16": ("A float16 candidate", float16),
    "int8": ("An int8 candidate", int8),
    "submodules": ("PyTorch's submodules: among 12 suspects", partial(recorded, depth="submodules")),
    "operators": ("PyTorch's operators", partial(recorded, depth="operators")),
    "two": ("Two faults, both named", two_faults),
    "correct": ("No fault, and a tolerance of 1e-9", correct),
}
