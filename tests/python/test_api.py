"""The commands as Python functions, on files and on values in memory, and `verify`."""

import copy
import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import onnxprobe

X = np.linspace(-2, 2, 12, dtype=np.float32).reshape(3, 4)


@pytest.fixture(autouse=True)
def _names_the_tool(tool, monkeypatch):
    monkeypatch.setenv("ONNXPROBE_TOOL", str(tool.path))


def model_of(body):
    header = '<ir_version: 8, opset_import: ["" : 17]> g (float[n,4] x) => (float[n,4] y) '
    return onnx.parser.parse_model(header + body)


SINE, COSINE = (model_of(f"{{ a = {op}(x)  y = Exp(a) }}") for op in ("Sin", "Cos"))


def test_a_result_holds_the_json_and_the_text_of_the_tool(tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("-e.npy", X)
    np.save("a.npy", X + 0.5)
    result = onnxprobe.compare(Path("-e.npy"), "a.npy", atol=0.25)
    words = ("compare", "./-e.npy", "a.npy", "--atol", 0.25)
    assert result.json == tool.json(*words, status=1)
    assert str(result) == tool(*words, status=1).stdout.rstrip()
    assert (result.match, bool(result), result.exit_status) == (False, False, 1)
    assert onnxprobe.compare(Path("-e.npy"), "a.npy", "--atol", "1").match
    with pytest.raises(AttributeError, match=r"no field 'culprit', only .*match"):
        _ = result.culprit


def test_tensors_and_arrays_compare_with_a_tolerance_for_each_leaf():
    expected, actual = {"a": torch.from_numpy(X), "b": X}, {"a": X + 0.01, "b": X}
    onnxprobe.assert_close(expected, actual, atol={"a": 0.02})
    with pytest.raises(AssertionError, match="12 of 12 elements differ") as raised:
        onnxprobe.assert_close(expected, actual, atol={"b": 0.02})
    assert raised.traceback.filter(raised)[-1].name == inspect.currentframe().f_code.co_name


def test_an_error_is_raised_with_its_parts(tmp_path):
    with pytest.raises(onnxprobe.Error, match=r"nothing\.npy") as raised:
        onnxprobe.compare(X, tmp_path / "nothing.npy")
    assert (raised.value.code, raised.value.file) == ("not_found", str(tmp_path / "nothing.npy"))
    with pytest.raises(onnxprobe.Error, match="--tolerance"):
        onnxprobe.compare(X, X, tolerance=1)
    with pytest.raises(TypeError, match=r"pair \(inputs, outputs\), not this ndarray"):
        onnxprobe.check(SINE, X)


def test_models_and_calls_can_be_in_memory():
    calls = [(X, np.exp(np.sin(X))), ({"x": X[:1]}, {"y": np.exp(np.sin(X[:1]))})]
    checked = onnxprobe.check(SINE, calls, auto=True)
    assert checked and [call["name"] for call in checked.calls] == ["call0.inputs.onnx", "call1.inputs.onnx"]
    assert not onnxprobe.check(COSINE, *calls, auto=True)
    assert onnxprobe.locate(SINE, COSINE, inputs=X, auto=True).culprit["op"] == "Cos"
    assert onnxprobe.precision(SINE, COSINE, inputs=[X, X], min_snr=40).match is False
    assert onnxprobe.lint(SINE).findings == []
    assert not onnxprobe.lint(SINE, max_opset=13)


def test_generated_inputs_take_their_flags_as_dicts():
    logarithm = model_of("{ y = Log(x) }")
    assert not onnxprobe.audit(logarithm, range={"x": (-2, -1)}, dim={"n": [1, 5]})
    assert onnxprobe.audit(logarithm, range={"x": (1, 2)}, dim={"n": [1, 5]})
    assert onnxprobe.audit(logarithm, value={"x": X + 3})


def test_a_notebook_gets_the_page_and_names_stay_text(tmp_path):
    result = onnxprobe.compare({"<script>": X}, {"<script>": X + 1}, html=tmp_path / "page.html")
    assert result.html == (tmp_path / "page.html").read_text().rstrip()
    assert result._repr_html_().count("<") == 2
    assert onnxprobe.lint(SINE)._repr_html_().startswith("<pre>")


def test_the_module_runs_as_the_command(root):
    done = subprocess.run([sys.executable, "-m", "onnxprobe", "lint", "none.onnx"], cwd=root / "python", stderr=-1)
    assert (done.returncode, b"not_found" in done.stderr) == (2, True)


def test_a_missing_tool_is_named(monkeypatch):
    monkeypatch.setenv("ONNXPROBE_TOOL", os.devnull)
    with pytest.raises(onnxprobe.Error, match="was not found; install the wheel"):
        onnxprobe.lint(SINE)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 16), nn.Linear(16, 4)

    def forward(self, x):
        x = nn.functional.leaky_relu(self.first(x), 0.1)
        return self.second(x)


@pytest.fixture(scope="module")
def exported():
    torch.manual_seed(0)
    net = Net().eval()
    return net, torch.onnx.export(net, (torch.randn(2, 8),), dynamic_shapes=[{0: "n"}], verbose=False)


def test_a_faithful_export_is_verified_in_every_form_of_call(exported):
    x = torch.randn(5, 8)
    result = onnxprobe.verify(*exported, [x, (x[:1],), {"x": x[:2]}, ((), {"x": x.requires_grad_() * 2})])
    assert (result.match, len(result.calls), result.located, result.source) == (True, 4, None, None)


@pytest.mark.parametrize("form", ["list", "function", "folder"])
def test_a_planted_fault_is_traced_to_its_line(exported, tmp_path, form):
    net, model = exported[0], copy.deepcopy(exported[1].model_proto)
    next(node for node in model.graph.node if node.op_type == "LeakyRelu").attribute[0].f = 0.2
    x = torch.randn(5, 8)
    with onnxprobe.record(net, tmp_path):
        net(x)
    result = onnxprobe.verify(net, model, {"list": [x[:1], x], "function": lambda: net(x), "folder": tmp_path}[form])
    assert not result
    assert (result.culprit["op"], result.located.proven) == ("LeakyRelu", True)
    assert result.source == f"{__file__}:{Net.forward.__code__.co_firstlineno + 1}"
    assert result.source in str(result)
    assert f"call        {Path(result.calls[-1]['name']).name}" in str(result)


def test_verify_never_passes_calls_that_it_did_not_check(exported):
    net, program = exported
    with pytest.raises(onnxprobe.Error, match="never called"):
        onnxprobe.verify(net, program, lambda: net.forward(torch.randn(1, 8)))
    with pytest.raises(TypeError, match="put this Tensor in a list"):
        onnxprobe.verify(net, program, torch.randn(3, 8))
    with pytest.warns(match="not recorded"), pytest.raises(onnxprobe.Error, match="only 1 of 2 calls"):
        onnxprobe.verify(nn.Identity(), program, [torch.randn(1, 8), (print,)])


def test_verify_cannot_decide_under_autocast_unless_the_error_is_gross(exported):
    net, program = exported
    x = torch.randn(5, 8)
    with torch.autocast("cpu"):
        result = onnxprobe.verify(net, program, [x])
        assert onnxprobe.verify(Net().eval(), program, [x]).verdict == "different"
    assert (result.verdict, result.warnings[-1]["code"], bool(result)) == ("inconclusive", "autocast", False)
