"""`check`, `lint` and `dot` on models that PyTorch exports here and now, with mistakes made on purpose."""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch

import onnxprobe

pytestmark = pytest.mark.filterwarnings("ignore")
ONNX_TEST_DATA = Path("/usr/share/libonnx-testdata/data")


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


def export(folder, function, calls, **options):
    """Records the calls, and traces the first."""
    module = Function(function).eval()
    with onnxprobe.record(module, folder):
        for call in calls:
            module(*call)
    torch.onnx.export(module, calls[0], folder / "model.onnx", dynamo=False, **options)
    return folder / "model.onnx"


def sequences(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [(torch.randn(*shape, 6, generator=generator),) for shape in shapes]


def codes(report):
    return [finding["code"] for finding in report["findings"]]


DYNAMIC = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 1: "length"}}}
BAKED = {
    "Reshape": lambda x: x.reshape(x.shape[0], int(x.shape[1]), 2, 3).sum(-1),
    "Expand": lambda x: torch.cat([x.mean((0, 1), keepdim=True).expand(len(x), 1, 6), x], 1),
    "Add": lambda x: x + torch.arange(int(x.shape[1]))[:, None],
    "Div": lambda x: x.sum(1) / int(x.shape[1]),
}


@pytest.mark.parametrize("operator", BAKED)
def test_a_size_that_tracing_kept_is_pinned_to_its_node(tool, tmp_path, operator):
    model = export(tmp_path, BAKED[operator], sequences((4, 5), (3, 7)), **DYNAMIC)
    report = tool.json("check", model, tmp_path, status=1)
    assert [call["match"] for call in report["calls"]] == [True, False]
    assert codes(report) == ["baked-dim"]
    assert report["findings"][0]["message"].startswith(operator)


def test_sizes_taken_from_the_tensor_raise_nothing(tool, tmp_path):
    def function(x):
        return x.reshape(x.shape[0], x.shape[1], 2, 3).sum(1) / x.shape[1]

    model = export(tmp_path, function, sequences((4, 5), (3, 7), (1, 1)), **DYNAMIC)
    assert codes(tool.json("check", model, tmp_path)) == codes(tool.json("lint", model)) == []


def test_a_string_argument_is_a_baked_value(tool, tmp_path):
    x = torch.arange(4.0)
    model = export(tmp_path, lambda x, mode: x.max() if mode == "max" else x.min(), [(x, "max"), (x, "min")])
    assert codes(tool.json("check", model, tmp_path, status=1)) == ["baked-value"]


@pytest.mark.parametrize("layers", [2, 3])
def test_a_cache_with_the_exporters_own_names_is_mapped(tool, tmp_path, layers):
    def function(x, past):
        present = [(torch.cat([key, x + i]), torch.cat([value, x - i])) for i, (key, value) in enumerate(past)]
        return sum((key * value).sum() for key, value in present), present

    past = [(torch.full((2,), 1.0 + i), torch.full((2,), -5.0 * i)) for i in range(layers)]
    model = export(tmp_path, function, [(torch.ones(2), past)])
    assert tool.json("check", model, tmp_path)["match"]


@pytest.mark.skipif(not (shutil.which("dot") and ONNX_TEST_DATA.is_dir()), reason="needs Graphviz and ONNX's test data")
def test_graphviz_accepts_the_drawing_of_every_model_of_onnx(tool):
    models = sorted(ONNX_TEST_DATA.rglob("*.onnx"))
    drawings = "".join(tool("dot", model).stdout for model in models)
    drawn = subprocess.run(["dot", "-Tplain"], input=drawings, capture_output=True, text=True)
    assert (drawn.returncode, drawn.stderr) == (0, "")
    assert drawn.stdout.count("\nstop\n") == len(models) > 1000
