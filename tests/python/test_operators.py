"""The table of operators, and what follows from its rows. scripts/test-versions.sh runs this on the newest schemas."""

import re

import numpy as np
import onnx
import pytest
from onnxruntime.capi import _pybind_state

import onnxprobe
from texts import codes, written

DEPLOYED = "tests/data/deployed"


def test_every_installed_schema_has_a_row(root):
    table = (root / "include/onnxprobe/graph/operator_table.hpp").read_text()

    def names_in(function):
        body = table.split(f"OperatorRows {function}()")[1].split("\n}\n")[0]
        return set(" ".join(re.findall(r'"([\w ]+)"', body)).split())

    rows = {"": names_in("onnx_rows"), "ai.onnx.ml": names_in("ml_rows")}
    rows["com.microsoft"] = names_in("microsoft_rows") | rows[""]
    schemas = [*onnx.defs.get_all_schemas(), *_pybind_state.get_all_operator_schema()]
    deployed = {(schema.domain, schema.name) for schema in schemas if schema.domain in rows}
    assert len(deployed) > 300
    assert sorted((domain, name) for domain, name in deployed if name not in rows[domain]) == []


RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0.5, 1, (4, 4096)).astype(np.float32)
W = RANDOM.uniform(0.5, 1, (4096, 4)).astype(np.float32)
SLOTS = RANDOM.integers(0, 4, X.shape)
EXACT = X.astype(np.float64)
SUMS = {
    "com.microsoft.FusedMatMul(x, w)": EXACT @ W,
    "RMSNormalization(x, ones)": EXACT / np.sqrt(np.mean(EXACT**2, -1, keepdims=True) + 1e-5),
    'ScatterElements<axis = 1, reduction = "add">(zeros, slots, x)': np.einsum("rt,rts->rs", EXACT, np.eye(4)[SLOTS]),
}


@pytest.mark.parametrize("node", SUMS)
def test_a_node_that_adds_many_terms_matches_the_exact_result_but_not_a_wrong_one(tool, tmp_path, node):
    weights = {"w": W, "ones": np.ones(4096, np.float32), "zeros": np.zeros((4, 4), np.float32), "slots": SLOTS}
    header = '<ir_version: 11, opset_import: ["" : 23, "com.microsoft" : 1]>'
    model = written(tmp_path / "m.onnx", f"g (float[4,4096] x) => (float[4,?] y) {{ y = {node} }}", header, **weights)
    np.savez(tmp_path / "inputs.npz", x=X)
    for factor, status in [(1, 0), (1.002, 1)]:
        np.savez(tmp_path / "outputs.npz", y=(factor * SUMS[node]).astype(np.float32))
        tool("check", model, tmp_path, status=status)


def test_a_forest_that_takes_another_branch_by_rounding_is_a_tie(tool, root):
    folder = root / DEPLOYED / "forest-float32"
    report = onnxprobe.check(folder / "model.onnx", folder).json
    assert report["verdict"] != "different"
    assert "tie" in codes(report, "warnings")


def test_a_score_that_crosses_a_threshold_by_rounding_is_a_tie(tool, root):
    folder = root / DEPLOYED / "float16-detector"
    tool("check", folder / "f16.onnx", folder / "near")
    report = onnxprobe.check(folder / "f16.onnx", folder / "count").json
    assert "tie" in codes(report) + codes(report, "warnings")


@pytest.mark.parametrize("name", ["gather", "bnb4"])
def test_healthy_four_bit_models_only_drift(tool, root, name):
    folder = root / DEPLOYED / "other-four-bit"
    models = [folder / "f32.onnx", folder / f"{name}.onnx", "--inputs", folder / "calls"]
    assert tool.json("locate", *models, status=1)["fault"] == "drift"
    assert tool.json("precision", *models)["units"]


@pytest.mark.parametrize(
    ("file", "test"),
    [
        ("fused-attention-masks/additive.onnx", "padding"),
        ("fused-attention-masks/boolean.onnx", "padding"),
        ("fused-attention-masks/mha.onnx", "padding"),
        ("fused-attention-masks/cache.onnx", "cache"),
        ("branch-names/model.onnx", "padding"),
        ("genai-decoder/model.onnx", "cache"),
        ("optimum-vision/resnet.onnx", "batch"),
    ],
)
def test_correct_exports_pass_the_audit(tool, root, file, test):
    report = tool.json("audit", root / DEPLOYED / file)
    assert (report["findings"], report["warnings"]) == ([], [])
    assert {row["name"]: row["status"] for row in report["tests"]}[test] == "passed"


def test_a_small_error_after_an_unknown_operator_is_undecided_and_a_large_one_is_not(tool, tmp_path):
    text = "g (float[8] x) => (float[8] y) { n = local.Count(x)  times = Cast<to = 1>(n)  y = Mul(x, times) }"
    model = written(tmp_path / "m.onnx", text, '<ir_version: 8, opset_import: ["" : 17, "local" : 1]>')
    library = ["--engine-option", f"custom_ops={tool.path.parent / 'tests/libtest_custom_ops.so'}"]
    np.savez(tmp_path / "inputs.npz", x=X[0, :8])
    np.savez(tmp_path / "outputs.npz", y=8.001 * X[0, :8])
    assert codes(tool.json("check", model, tmp_path, *library, status=3), "warnings") == ["not-examined"]
    np.savez(tmp_path / "outputs.npz", y=12 * X[0, :8])
    tool("check", model, tmp_path, *library, status=1)
