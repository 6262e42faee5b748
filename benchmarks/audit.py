"""`onnxprobe audit`, with no flag: false alarms on correct models, planted faults that it finds, and its time.

A fault is an edit at a seeded place. It counts as found if its own code is a finding, and as named if the finding's
place is a node that the edit added or changed.
"""

import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from check import BARE, seconds
from faults.cache import download
from faults.pretrained import EXPORTERS, SHORT, Pretrained, halved
from faults.tool import TOOL, report_of

ROOT = Path(__file__).resolve().parents[1]
MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
PUBLISHED = [
    MINILM,
    ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
]
SEEDS = range(2000, 2004)
Edit = Callable[[onnx.ModelProto, random.Random], None]
Step = tuple[str, list[str], dict[str, object]]  # an operator, its inputs and its attributes


def constant(model: onnx.ModelProto, name: str, value: object, dtype: object = np.float32) -> str:
    model.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))  # type: ignore[call-overload]
    return name


def insert(model: onnx.ModelProto, after: onnx.NodeProto, *steps: Step) -> None:
    """Puts the steps after a node. In their inputs, x is that node's result, and a number names an earlier step."""
    result, after.output[0] = after.output[0], "x"
    position = list(model.graph.node).index(after)
    for index, (op, inputs, attributes) in enumerate(steps):
        output = result if index == len(steps) - 1 else str(index)
        model.graph.node.insert(
            position + index + 1,
            helper.make_node(op, inputs, [output], f"planted{index}", None, None, None, **attributes),
        )


def projection(model: onnx.ModelProto, draw: random.Random) -> onnx.NodeProto:
    weights = {tensor.name for tensor in model.graph.initializer}
    return draw.choice([node for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in weights])


def mix_rows(model: onnx.ModelProto, draw: random.Random) -> None:
    steps: list[Step] = [
        ("ReduceMax", ["x"], {}),
        ("Mul", ["0", constant(model, "share", 0.01)], {}),
        ("Mul", ["1", "x"], {}),
        ("Add", ["x", "2"], {}),
    ]
    insert(model, projection(model, draw), *steps)


def drop_mask(model: onnx.ModelProto, draw: random.Random) -> None:
    scores = {node.input[0] for node in model.graph.node if node.op_type == "Softmax"}
    adding = draw.choice([node for node in model.graph.node if node.op_type == "Add" and node.output[0] in scores])
    adding.op_type = "Identity"
    del adding.input[1]
    next(node for node in model.graph.node if node.input[:1] == adding.output[:]).name = "planted"


def take_root(model: onnx.ModelProto, draw: random.Random) -> None:
    insert(model, projection(model, draw), ("Sqrt", ["x"], {}))


def bake_length(model: onnx.ModelProto, draw: random.Random) -> None:
    insert(
        model,
        projection(model, draw),
        ("Add", ["x", constant(model, "table", np.zeros((draw.randint(11, 15), 1)))], {}),
    )


def spoil_cache(model: onnx.ModelProto, draw: random.Random) -> None:
    output = draw.choice(model.graph.output[1:])
    model.graph.node.append(helper.make_node("Mul", [output.name, constant(model, "gain", 1.01)], ["x"], "planted"))
    model.graph.node.append(helper.make_node("Identity", ["x"], [f"{output.name}"], "planted_output"))
    for node in model.graph.node[:-1]:
        for names in (node.input, node.output):
            names[:] = ["unspoiled" if name == output.name else name for name in names]


def overflow(model: onnx.ModelProto, draw: random.Random) -> None:
    gain = constant(model, "gain", 4000)
    insert(
        model,
        projection(model, draw),
        *((op, [source, gain], {}) for op, source in zip(("Mul", "Mul", "Div", "Div"), "x012", strict=True)),
    )
    model.CopyFrom(halved(model))


FAULTS: dict[str, tuple[Edit, set[str]]] = {
    "a maximum over the whole batch": (mix_rows, {"batch-dependent"}),
    "a layer without its mask": (drop_mask, {"padding-dependent"}),
    "the root of a negative number": (take_root, {"non-finite"}),
    "a table of the example's length": (bake_length, {"baked-dim", "size-dependent", "wrong-output-dim"}),
    "a cache that is 1% off": (spoil_cache, {"cache-dependent"}),
    "an overflow of float16": (overflow, {"float16-overflow"}),
}


def correct_models() -> None:
    files = [Path(download(*place)) for place in PUBLISHED] + [Pretrained(name).file(EXPORTERS[name]) for name in SHORT]
    for title, file in zip([*map(" ".join, PUBLISHED), *SHORT], files, strict=True):
        report, time = report_of([str(TOOL), "audit", str(file)])
        passed = [test["name"] for test in report.get("tests", []) if test["status"] == "passed"]
        codes = {kind: [item["code"] for item in report.get(kind, [])] for kind in ("findings", "warnings")}
        print(f"{title}: {report.get('error') or codes}; passed {' '.join(passed)}; {time:.0f} s of CPU", flush=True)


def planted_faults() -> None:
    encoder, decoder = Path(download(*MINILM)), ROOT / "examples/data/tiny-llm/model.onnx"
    for title, (edit, codes) in FAULTS.items():
        found = named = tried = 0
        for file in [decoder] if edit is spoil_cache else [encoder, decoder]:
            for seed in SEEDS:
                model = onnx.ModelProto.FromString(file.read_bytes()) if file == encoder else onnx.load(file)
                del model.graph.value_info[:]
                edit(model, random.Random(seed))
                with tempfile.TemporaryDirectory() as folder:
                    onnx.save(model, Path(folder, "model.onnx"))
                    report, _ = report_of([str(TOOL), "audit", str(Path(folder, "model.onnx"))])
                places = [finding["place"] or "" for finding in report.get("findings", []) if finding["code"] in codes]
                tried, found, named = (
                    tried + 1,
                    found + bool(places),
                    named + any(place.startswith("planted") for place in places),
                )
                if not any(place.startswith("planted") for place in places):
                    print(
                        f"  {file.parent.name}, seed {seed}:",
                        report.get("error") or [(item["code"], item["place"]) for item in report["findings"]],
                    )
        print(f"{title}: {found} of {tried} found, {named} named", flush=True)


def speed() -> None:
    model = download(*MINILM)
    rounds = [(seconds(BARE, model, 1, 16), seconds(TOOL, "audit", model)) for _ in range(5)]
    ratio = statistics.median(work / bare for bare, work in rounds)
    print(f"audit of MiniLM: {ratio:.1f} x bare ONNX Runtime's {statistics.median(bare for bare, _ in rounds):.2f} s")


if __name__ == "__main__":
    for part in (correct_models, planted_faults, speed):
        if len(sys.argv) == 1 or part.__name__ in sys.argv:
            part()
