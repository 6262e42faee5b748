"""What test runners and pull requests show, read back by an XML parser and by a CommonMark one."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import onnx.parser
import pytest
from markdown_it import MarkdownIt

import onnxprobe

HOSTILE = "a<b>&\"'`` | *x* [l](http://example.invalid) @someone </details>\n# \x01\uffff"


@pytest.fixture
def model(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[N] x) => (float[N] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def cases(path):
    suite = ElementTree.parse(path).getroot().find("testsuite")
    found = {case.get("name"): [child.tag for child in case] for case in suite.iter("testcase")}
    for attribute, tag in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]:
        assert int(suite.get(attribute)) == list(found.values()).count([tag])
    assert int(suite.get("tests")) == len(found)
    return found


def test_each_call_is_a_case(model, tmp_path):
    x = np.arange(1, 5, dtype=np.float32)
    result = onnxprobe.check(model, (x, -x), (x[:3], x[:3]), junit=tmp_path / "j.xml", markdown=tmp_path / "m.md")
    assert not result
    found = {name.rsplit("/", 1)[-1]: tags for name, tags in cases(tmp_path / "j.xml").items()}
    assert (found["call0.inputs.onnx"], found["call1.inputs.onnx"], found["verdict"]) == ([], ["failure"], ["failure"])
    assert (tmp_path / "m.md").read_text().startswith("### onnxprobe check: DIFFERENT\n")


def test_what_is_inconclusive_is_not_green(model, tmp_path):
    empty = np.zeros(0, np.float32)
    assert onnxprobe.check(model, (empty, empty), junit=tmp_path / "j.xml").exit_status == 3
    assert cases(tmp_path / "j.xml")["verdict"] == ["error"]


@pytest.mark.parametrize("command", ["lint", "audit", "locate", "precision", "repair"])
def test_every_command_with_a_verdict_writes_both(command, model, tool, tmp_path):
    models = [model] * (2 if command in ("locate", "precision") else 1)
    output = ["-o", tmp_path / "fixed.onnx"] if command == "repair" else []
    tool(command, *models, *output, "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "m.md")
    found = cases(tmp_path / "j.xml")
    assert found["verdict"] == []
    assert command != "audit" or (found["finite"], found["cache"]) == ([], ["skipped"])
    assert (tmp_path / "m.md").read_text().startswith(f"### onnxprobe {command}: ")


def test_names_stay_text(tmp_path):
    one = np.ones(2, np.float32)
    onnxprobe.compare({HOSTILE: one}, {HOSTILE: -one}, junit=tmp_path / "j.xml", markdown=tmp_path / "m.md")
    (name,) = set(cases(tmp_path / "j.xml")) - {"verdict"}
    assert "a<b>&" in name
    tokens = MarkdownIt().parse((tmp_path / "m.md").read_text())
    inline = [child for token in tokens for child in token.children or []]
    assert [token.type for token in [*tokens, *inline] if "@someone" in token.content and not token.children] == [
        "fence",
        "code_inline",
    ]
    assert {child.type for child in inline} == {"text", "code_inline", "strong_open", "strong_close"}


def test_a_file_name_that_is_not_utf8_gives_valid_xml(model, tool, tmp_path):
    x = np.ones(2, np.float32)
    for kind, value in [("inputs", (x,)), ("outputs", -x)]:
        onnxprobe.save(tmp_path / f"caf\udce9.{kind}.onnx", value)
    tool("check", model, tmp_path / "caf\udce9.inputs.onnx", "--junit", tmp_path / "j.xml", errors="replace")
    assert any(name.endswith("caf\ufffd.inputs.onnx") for name in cases(tmp_path / "j.xml"))


def test_a_list_of_paths_is_one_set():
    boxes, scores = np.float32([[1, 2], [3, 4]]), np.float32([0.25, 0.5])
    expected = {"boxes": boxes, "scores": scores}
    assert onnxprobe.compare(expected, {"boxes": boxes[::-1], "scores": scores[::-1]}, set=["boxes", "scores"])
    assert not onnxprobe.compare(expected, {"boxes": boxes[::-1], "scores": scores}, set=["boxes", "scores"])


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_manual_s_gate_passes_only_the_right_model(model, root, tool, tmp_path, sign):
    gate = (root / "examples" / "ci" / "test_model.py").read_text()
    assert gate[gate.index("import") :] in (root / "docs" / "ci.md").read_text()
    (tmp_path / "test_model.py").write_text(gate)
    (tmp_path / "calls").mkdir()
    x = np.float32([1, 2, 3])
    onnxprobe.save(tmp_path / "calls" / "call0.inputs.onnx", (x,))
    onnxprobe.save(tmp_path / "calls" / "call0.outputs.onnx", sign * x)
    environment = {**os.environ, "PYTHONPATH": str(root / "python"), "ONNXPROBE_TOOL": str(tool.path)}
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, "DIFFERENT: 1 of 1 call" in done.stdout) == ((0, False) if sign < 0 else (1, True))
    assert (tmp_path / "report.md").exists()


def test_an_error_leaves_no_earlier_pass(model, tool, tmp_path):
    tool("lint", model, "--junit", tmp_path / "j.xml")
    tool("check", model, tmp_path / "missing", "--junit", tmp_path / "j.xml", status=2)
    assert cases(tmp_path / "j.xml") == {"verdict": ["error"]}


def test_paths_that_spaces_part_are_not_taken_for_a_set_each(tool, tmp_path):
    np.savez(tmp_path / "found.npz", boxes=np.ones((2, 4)), scores=np.ones(2))
    tool("compare", tmp_path / "found.npz", tmp_path / "found.npz", "--set", "boxes", "scores", status=2)
    tool("compare", tmp_path / "found.npz", tmp_path / "found.npz", "--set", "boxes, scores")
