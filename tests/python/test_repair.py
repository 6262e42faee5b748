"""The files that `repair` writes, judged by ONNX's checker and plain ONNX Runtime on inputs that it never saw."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import pytest
from onnxruntime.quantization import QuantType, quantize_dynamic

import onnxprobe
from faults import inject
from test_locate import subject  # noqa: F401
from texts import codes, snr, written

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((6, 16)).astype("f")
WEIGHTS = {name: RANDOM.standard_normal((16, 16)).astype("f") / 4 for name in ("first", "second", "third")}
LAYERS = """g (float[n,16] x) => (float[n,16] y) {
    a = MatMul(x, first)  b = LeakyRelu<alpha = 0.1>(a)  c = MatMul(b, second)  d = Tanh(c)  y = MatMul(d, third) }"""
# ONNX Runtime 1.24 merges the two pairs into one with the finer step.
TWO_PAIRS = """g (float[n,16] x) => (float[n,16] y) <float coarse = {0.25}, float fine = {0.02}, uint8 zero = {128}> {
    a = Sin(x)  p = QuantizeLinear(a, coarse, zero)  b = DequantizeLinear(p, coarse, zero)
    q = QuantizeLinear(b, fine, zero)  c = DequantizeLinear(q, fine, zero)  y = Exp(c) }"""


def run(model, x=X, level=0, passes_off=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(level)
    options.add_session_config_entry("optimization.disable_specified_optimizers", passes_off)
    return onnxruntime.InferenceSession(model, options).run(None, x if isinstance(x, dict) else {"x": x})[0]


def edits(report):
    return [(edit["kind"], edit["node"]) for edit in report["edits"]]


@pytest.fixture
def fixed(tmp_path):
    """The output, which must be valid if it exists. No draft may be left."""
    yield tmp_path / "fixed.onnx"
    assert list(tmp_path.glob(".*")) == []
    if (tmp_path / "fixed.onnx").exists():
        onnx.checker.check_model(tmp_path / "fixed.onnx", full_check=True)


@pytest.fixture
def good(tmp_path):
    return written(tmp_path / "good.onnx", LAYERS, **WEIGHTS)


@pytest.fixture
def bad(tmp_path):
    return written(tmp_path / "bad.onnx", LAYERS.replace("0.1", "0.3"), **{**WEIGHTS, "third": WEIGHTS["third"].T})


def test_faults_are_mended_and_names_and_metadata_stay(tool, good, bad, fixed):
    model = onnx.load(bad)
    onnx.helper.set_model_props(model, {"licence": "MIT"})
    model.graph.node[1].metadata_props.add(key="source", value="net.py:3")
    onnx.save(model, bad)
    report = tool.json("repair", good, bad, "-o", fixed)
    assert edits(report) == [("fault", "make_b"), ("fault", "make_y")]
    assert np.array_equal(run(fixed), run(good))
    result = onnx.load(fixed)
    assert [node.name for node in result.graph.node] == [node.name for node in model.graph.node]
    assert (result.metadata_props, result.graph.input) == (model.metadata_props, model.graph.input)
    assert result.graph.node[1].metadata_props == model.graph.node[1].metadata_props
    assert len(result.graph.initializer) == 3
    assert (report["before"]["bytes"], report["after"]["bytes"]) == (bad.stat().st_size, fixed.stat().st_size)
    assert report["unseen_calls"] == 2


def test_seeded_faults_are_mended(subject, tool, fixed):  # noqa: F811
    subject.kinds = inject.KINDS + inject.CONVERTERS_KINDS
    for seed in range(10):
        trial = subject.fault(seed)
        tool("repair", subject.file, subject.candidate, "--inputs", subject.inputs, "-o", fixed, "--force")
        assert snr(run(subject.file, subject.feeds), run(fixed, subject.feeds)) > 100, trial.fault
        onnx.checker.check_model(fixed, full_check=True)


@pytest.mark.parametrize("branch", ["0.1", "0.2"])
def test_a_fault_in_either_branch_is_mended(tool, tmp_path, fixed, branch):
    text = """g (float[n,16] x, bool c) => (float[n,16] y) { y = If(c) <
        then_branch = a () => (float[n,16] t) { u = MatMul(x, first)  t = LeakyRelu<alpha = 0.1>(u) },
        else_branch = b () => (float[n,16] e) { v = MatMul(x, first)  e = Elu<alpha = 0.2>(v) }> }"""
    models = [written(tmp_path / f"{x}.onnx", text.replace(branch, x), first=WEIGHTS["first"]) for x in (branch, "0.7")]
    calls = [{"x": X, "c": np.array(c)} for c in (True, False)]
    assert len(onnxprobe.repair(*models, inputs=calls, output=fixed).edits) == 1
    assert all(np.array_equal(run(fixed, {**call, "x": -X}), run(models[0], {**call, "x": -X})) for call in calls)


def test_external_data_stays_external_and_is_the_outputs_own(tool, good, bad, fixed, tmp_path):
    onnx.save(onnx.load(bad), bad, save_as_external_data=True, location="weights.bin", size_threshold=0)
    tool("repair", good, bad, "-o", fixed)
    (tmp_path / "weights.bin").unlink()
    assert (tmp_path / "fixed.onnx.data").stat().st_size >= 3 * 1024
    assert np.array_equal(run(fixed), run(good))


@pytest.mark.parametrize("output", ["good.onnx", "bad.onnx", "link.onnx", "weights"])
def test_no_file_that_is_read_is_replaced(tool, good, bad, tmp_path, output):
    onnx.save(onnx.load(bad), bad, save_as_external_data=True, location="weights.data", size_threshold=0)
    (tmp_path / "link.onnx").symlink_to(bad)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    report = tool.json("repair", good, bad, "-o", tmp_path / output, "--force", status=2)
    assert report["error"]["code"] == "would_lose_data"
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("engine", ["onnxruntime", "python-onnxruntime"])
def test_the_guilty_pass_is_named_and_a_barrier_stops_it(tool, tmp_path, fixed, engine):
    model, flags = written(tmp_path / "model.onnx", TWO_PAIRS), ["--engine", engine]
    flags += ["--python", sys.executable] * (engine != "onnxruntime")
    assert snr(run(model), run(model, level=99)) < 40
    for command in ["audit", model], ["locate", model, model]:
        [finding] = tool.json(*command, *flags, status=1)["findings"]
        passes = re.search(r'add_session_config_entry\("[\w.]+", "(.*?)"\)', finding["remedy"])[1]
        assert passes == "DoubleQDQPairsRemover"
    assert np.array_equal(run(model), run(model, level=99, passes_off=passes))
    assert [kind for kind, _ in edits(tool.json("repair", model, "-o", fixed, *flags))] == ["barrier"]
    assert np.array_equal(run(model), run(fixed, level=99))


def test_an_overflow_that_the_cpu_hides_gets_an_island_with_casts_at_its_edges(tool, tmp_path, fixed):
    text = """g (float16[n,16] x) => (float16[n,16] y) {
        a = Mul(x, big)  p = Mul(a, a)  v = ReduceMean<axes = [-1]>(p)  s = Sqrt(v)
        b = Div(a, s)  y = MatMul(b, w) }"""
    header, w = '<ir_version: 9, opset_import: ["" : 17]>', WEIGHTS["first"].astype("f2")
    model, x = written(tmp_path / "model.onnx", text, header, big=np.float16(900), w=w), X.astype("f2")
    expected = x / np.sqrt(np.mean(X**2, -1, keepdims=True)) @ w

    def in_true_float16(file):
        with np.errstate(all="ignore"):
            return onnx.reference.ReferenceEvaluator(str(file)).run(None, {"x": x})[0]

    assert edits(tool.json("repair", model, "-o", fixed)) == [("float32", "make_p")]
    assert snr(expected, in_true_float16(model)) < 3 < 50 < snr(expected, in_true_float16(fixed))
    ops = [node.op_type for node in onnx.load(fixed).graph.node]
    assert ops == ["Mul", "Cast", "Mul", "ReduceMean", "Sqrt", "Cast", "Div", "MatMul"]


@pytest.fixture
def quantised(tmp_path):
    """One weight has an outlier in a channel that is always 0, which coarsens all its other values."""
    first, second = WEIGHTS["first"].copy(), WEIGHTS["second"].copy()
    first[:, 0], second[0, 0] = 0, 30
    reference = written(tmp_path / "float.onnx", LAYERS, **{**WEIGHTS, "first": first, "second": second})
    quantize_dynamic(reference, tmp_path / "int8.onnx", weight_type=QuantType.QUInt8)
    return reference, tmp_path / "int8.onnx"


def test_only_the_costliest_unit_is_restored(tool, quantised, fixed):
    calls = RANDOM.standard_normal((64, 16)).astype("f")
    assert edits(onnxprobe.repair(*quantised, inputs=calls, min_snr=28, output=fixed).json) == [("restore", "make_c")]
    assert snr(run(quantised[0]), run(quantised[1])) < 20 < 26 < snr(run(quantised[0]), run(fixed, level=99))
    assert [node.op_type for node in onnx.load(fixed).graph.node].count("MatMulInteger") == 2


def test_a_fault_in_a_quantised_model_is_mended_and_no_unit_is_restored(tool, good, fixed, tmp_path):
    faulty = written(tmp_path / "faulty.onnx", LAYERS.replace("0.1", "0.3"), **WEIGHTS)
    quantize_dynamic(faulty, tmp_path / "int8.onnx", weight_type=QuantType.QUInt8)
    report = tool.json("repair", good, tmp_path / "int8.onnx", "--min-snr", 28, "-o", fixed)
    assert edits(report) == [("fault", "make_b")]
    assert snr(run(good), run(fixed, level=99)) > 28


def test_nothing_is_written_if_nothing_works(tool, quantised, fixed, tmp_path):
    report = tool.json("repair", *quantised, "-o", fixed, status=1)
    assert (report["output"], report["after"]) == (None, None)
    assert "a gate" in report["tried"][-1]
    mixing = written(
        tmp_path / "mixing.onnx", "g (float[batch,16] x) => (float[batch,16] y) { y = Softmax<axis = 0>(x) }"
    )
    assert codes(tool.json("repair", mixing, "-o", fixed, status=1)) == ["batch-dependent"]
    nan = written(tmp_path / "nan.onnx", "g (float[n,16] x) => (float[n,16] y) { z = Sub(x, x)  y = Div(z, z) }")
    tool(
        "repair",
        nan,
        written(tmp_path / "same.onnx", onnx.printer.to_text(onnx.load(nan).graph)),
        "-o",
        fixed,
        status=3,
    )
    assert not fixed.exists()


def test_one_model_loses_its_training_mode_and_its_wrong_declaration(tool, tmp_path, fixed):
    text = "g (float[n,16] x) => (float[3,16] y) { d = Dropout(x, ratio, trains)  y = Sin(d) }"
    model = written(tmp_path / "model.onnx", text, ratio=np.float32(0.5), trains=np.array(True))
    assert edits(tool.json("repair", model, "-o", fixed)) == [("training", "make_d"), ("declaration", "y")]
    np.testing.assert_allclose(run(fixed), np.sin(X), atol=1e-6)
    assert onnx.load(fixed).graph.output[0].type.tensor_type.shape.dim[0].dim_param


def test_a_repaired_file_can_be_repaired_again(tool, good, bad, fixed, tmp_path):
    tool("repair", good, bad, "-o", tmp_path / "once.onnx")
    other = written(tmp_path / "other.onnx", LAYERS, **{**WEIGHTS, "third": 2 * WEIGHTS["third"]})
    tool("repair", other, tmp_path / "once.onnx", "-o", fixed)
    assert np.array_equal(run(fixed), run(other))


def test_the_command_that_a_report_prints_does_the_repair(tool, good, bad, quantised, tmp_path):
    moved = bad.rename(tmp_path / "it's bad.onnx")
    for command in ["locate", good, moved, "--html", "page.html"], ["precision", *quantised, "--min-snr=25"]:
        line = re.search("to mend it: onnxprobe (.*)", tool(*command, status=1, cwd=tmp_path).stdout)[1]
        subprocess.run(f"{shlex.quote(str(tool.path))} {line}", shell=True, check=True, cwd=tmp_path)
        assert snr(run(command[1]), run(tmp_path / "repaired.onnx")) > 23
        os.remove(tmp_path / "repaired.onnx")


def test_the_cost_of_a_float16_unit_is_what_the_repaired_model_gains(tool, tmp_path, fixed):
    text = """g (int64[n] x) => (float[n,16] y) {
        e = Gather(table, x)  a = MatMul(e, first)  b = Tanh(a)  c = MatMul(b, second)  y = Cast<to = 1>(c) }"""
    # Only the table loses anything by float16's weights, and a lot: its rows differ little from their large mean.
    table = (100 + RANDOM.standard_normal((32, 16))).astype("f")
    first = np.eye(16) - np.roll(np.eye(16), 1, 0)
    weights = {"table": table, "first": first.astype("f"), "second": WEIGHTS["second"].astype("f2").astype("f")}
    wide = written(tmp_path / "wide.onnx", text, **weights)
    half = written(tmp_path / "half.onnx", text, **{name: x.astype("f2") for name, x in weights.items()})
    ids = np.arange(32)
    report = onnxprobe.precision(wide, half, inputs=ids, min_snr=50)
    assert ("make_e" in report.keep, report.notes) == (True, [])
    assert all(unit["cost"] < 0.05 for unit in report.units if unit["name"] in ("make_b", "make_c"))
    assert onnxprobe.repair(wide, half, inputs=ids, min_snr=50, output=fixed)
    assert snr(run(wide, ids), run(half, ids)) < 40 < 50 <= snr(run(wide, ids), run(fixed, ids, level=99))
