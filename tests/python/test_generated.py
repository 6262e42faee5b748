"""Generated inputs: a wrong guess is never the model's fault, and the calls reach what small ones would miss."""

import sys

import numpy as np
import pytest

import onnxprobe
from texts import codes, written

DEPLOYED = "tests/data/deployed"
FILTER = np.ones((1, 1, 3), np.float32)
CORRECT = {
    "a size that a weight fixes": "g (float[n,c,t] x) => (float[n,1,u] y) { y = Conv(x, wide) }",
    "a shape as an input": "g (float[6] x, int64[2] s) => (float[2,3] y) { y = Reshape(x, s) }",
    "unnamed axes that are one": "g (float[?,4] x, float[2,?,4] state) => (float[2,?,4] y) { y = Add(x, state) }",
    "time on the first axis": "g (float[?,4] x) => (float[?,4] y) <int64 zero = {0}> { y = CumSum(x, zero) }",
    "a reflecting Pad": """g (float[n,t] x) => (float[n,u] y) <int64[4] pads = {0, 12, 0, 12}> {
        y = Pad<mode = "reflect">(x, pads) }""",
}


def generated(tool, model, folder, *flags):
    tool("inputs", model, "-o", folder / "calls", *flags)
    return [onnxprobe.load(file) for file in sorted((folder / "calls").iterdir())]


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_model_passes(tool, tmp_path, name):
    model = written(tmp_path / "model.onnx", CORRECT[name], w=FILTER, wide=np.ones((1, 5, 3), np.float32))
    assert tool.json("audit", model)["findings"] == []


@pytest.mark.parametrize("symbol", ["None", "-1"])
def test_a_placeholder_is_no_symbol(tool, tmp_path, symbol):
    text = "g (float[odd,1,odd] x) => (float[odd,1,odd] y) { y = Conv<strides = [2]>(x, w) }"
    report = tool.json("audit", written(tmp_path / "model.onnx", text, symbol=symbol, w=FILTER))
    assert (report["findings"], report["warnings"]) == ([], [])


def test_an_axis_that_runs_only_at_1_since_it_is_broadcast_is_not_baked(tool, tmp_path):
    text = "g (float[?,4] x, float[?,2,?,4] state) => (float[?,2,?,4] y) { y = Add(x, state) }"
    report = tool.json("audit", written(tmp_path / "model.onnx", text))
    assert "baked-dim" not in codes(report)


def test_a_declared_input_that_is_too_large_is_refused_by_name(tool, tmp_path):
    model = written(tmp_path / "model.onnx", "g (float[64,3,16384,16384] huge) => (float y) { y = ReduceMax(huge) }")
    error = tool.json("audit", model, status=2)["error"]
    assert (error["code"], error["place"]) == ("no_valid_input", "huge")


def test_calls_stay_within_the_memory_and_else_go_past_2048_positions(tool, tmp_path):
    text = "g (int64[n,t] input_ids) => (float[n,t,4] y) { y = Gather(table, input_ids) }"
    model = written(tmp_path / "model.onnx", text, table=np.ones((50, 4), np.float32))
    calls = [call["input_ids"] for call in generated(tool, model, tmp_path / "wide")]
    assert max(ids.shape[1] for ids in calls) > 2048
    assert (min(ids.min() for ids in calls), max(ids.max() for ids in calls)) == (0, 49)
    assert max(call["input_ids"].size for call in generated(tool, model, tmp_path, "--memory", "16M")) <= 512


def test_indices_fit_a_table_that_is_a_transposed_weight(tool, root, tmp_path):
    calls = generated(tool, root / DEPLOYED / "tied-embedding/model.onnx", tmp_path)
    assert max(call["input_ids"].max() for call in calls) == 63


def test_a_call_crosses_a_window_that_the_graph_holds(tool, tmp_path):
    text = """g (float[t] x) => (float[t] y)
        <int64 zero = {0}, int64 one = {1}, int64 window = {5000}, float nil = {0}> {
        size = Size(x)  at = Range(zero, size, one)  near = Less(at, window)  y = Where(near, x, %s) }"""
    right, wrong = written(tmp_path / "right.onnx", text % "nil"), written(tmp_path / "wrong.onnx", text % "x")
    assert 5001 in [call["x"].size for call in generated(tool, right, tmp_path)]
    assert tool.json("locate", right, wrong, status=1)["culprit"]["name"] == "make_y"


def test_large_integers_show_an_engine_that_narrows_them_and_a_pass_says_what_it_covers(tool, tmp_path):
    text = "g (int64[n] ids) => (int64[n] y) <int64 buckets = {1000003}> { y = Mod(ids, buckets) }"
    model = written(tmp_path / "model.onnx", text)
    assert f"from 0 to {2**53 - 1}" in tool("audit", model).stdout
    assert "engine-differs" in codes(
        tool.json("audit", model, "--engine", "openvino", "--python", sys.executable, status=1)
    )


def test_positions_that_count_left_padding_get_a_warning(tool, root):
    assert codes(tool.json("audit", root / DEPLOYED / "left-padding/model.onnx"), "warnings") == ["padding-dependent"]


def test_onnxs_evaluator_is_the_reference_where_onnx_runtime_has_no_kernel(tool, tmp_path):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    model = written(tmp_path / "model.onnx", "g (int16[n] x) => (int16[n] y) { y = Relu(x) }", header)
    done = tool("audit", model, "--engine", "openvino", "--python", sys.executable, status=0)
    assert "ONNX's evaluator is the reference engine" in done.stderr
