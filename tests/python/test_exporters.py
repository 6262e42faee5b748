"""The PyTorch side of `onnxprobe eval`."""

import sys

import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

import onnxprobe
from onnxprobe.exporter_cases import CASES


@pytest.fixture(scope="module")
def recordings(tool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    tool("eval", "--list", "--keep", folder)
    return folder


def test_every_case_has_a_pytorch_twin(recordings):
    assert sorted(CASES) == sorted(folder.name for folder in recordings.iterdir())


@pytest.mark.parametrize("name", sorted(set(CASES) - {"ControlFlowCondIdentity_153832"}))
def test_pytorch_eager_equals_cpp_eager_on_every_input_set(recordings, name):
    sets = sorted((recordings / name).glob("set*.inputs.onnx"))
    assert len(sets) >= 2
    for inputs in sets:
        torch.compiler.reset()
        expected = onnxprobe.load(inputs.with_name(inputs.name.replace("inputs", "outputs")), as_torch=True)
        with torch.no_grad():
            actual = CASES[name]()(**onnxprobe.load(inputs, as_torch=True))
        torch.testing.assert_close(actual, expected, atol=1e-6, rtol=1e-6)


def test_pytorch_still_refuses_a_branch_that_returns_its_operand():
    with pytest.raises(Exception, match=r"alias|capture"):
        CASES["ControlFlowCondIdentity_153832"]()(torch.ones(3, 4), torch.ones(3, 4))


def test_reference_graphs_are_valid_and_the_one_without_a_kernel_is_right(tool, tmp_path):
    tool("eval", "--keep", tmp_path)
    models = list(tmp_path.glob("reference/*/model.onnx"))
    assert len(models) == 92
    for model in models:
        onnx.checker.check_model(model, full_check=True)
    folder = tmp_path / "reference/TypeBFloat16.dynamic"
    actual = ReferenceEvaluator(str(folder / "model.onnx")).run(None, onnxprobe.load(folder / "set1.inputs.onnx"))
    assert actual[0].tolist() == onnxprobe.load(folder / "set1.outputs.onnx")[0].tolist()


def test_folded_numbers_are_found_as_silent_failures(tool):
    options = ["--exporter", "pytorch", "--python", sys.executable, "--mode", "dynamic"]
    results = tool.json("eval", *options, "--case", "SignatureFloat1,SignatureInt1", status=1)["results"]
    assert len(results) == 10
    for row in results:
        if row["exporter"].startswith("torchscript"):
            assert row["success"], row
        else:
            assert (row["silent_failure"], row["error_step"]) == (True, "diff.1"), row
            assert row["max_abs"] == pytest.approx(0.5 if row["case"] == "SignatureFloat1" else 1, abs=1e-4)


def test_a_branch_survives_export_but_not_the_tracer_and_a_missing_kernel_blames_neither(tool):
    options = ["--exporter", "export-strict,torchscript-trace", "--python", sys.executable, "--mode", "static"]
    results = tool.json("eval", *options, "--case", "ControlFlowCond,TypeBFloat16", status=1)["results"]
    assert [row["outcome"] for row in results] == ["passed", "failed", "no_kernel", "no_kernel"]


def test_an_interpreter_without_pytorch_makes_the_exporter_unavailable(tool, tmp_path):
    bare = tmp_path / "bare python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    bare.chmod(0o755)
    report = tool.json("eval", "--exporter", "export-strict", "--python", bare, status=2)
    assert report["results"] == []
    assert "No module named 'torch'; run `pip install torch" in report["exporters"][0]["detail"]


def test_a_users_driver_can_bring_its_own_modules(tool, tmp_path, root, monkeypatch):
    source = """
import torch
from onnxprobe import export_driver
class Forgetful(torch.nn.Module):
    def forward(self, x):
        return x + 0.75
export_driver.serve({"InplaceAdd": Forgetful})
"""
    (tmp_path / "driver.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(root / "python"))
    options = ["--exporter", "torchscript-trace", "--python", sys.executable, "--driver", tmp_path / "driver.py"]
    results = tool.json("eval", *options, "--case", "InplaceAdd", status=1)["results"]
    assert [row["max_abs"] for row in results] == pytest.approx([0.25, 0.25], abs=1e-6)
