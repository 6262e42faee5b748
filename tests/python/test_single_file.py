"""The package, and the one file that is generated from it."""

import ast
import importlib.util
import runpy
import shutil
import subprocess
import sys
from collections import Counter

import pytest

import onnxprobe


def test_the_single_file_is_current(root):
    generated = runpy.run_path(root / "scripts/single_file.py")["single_file"]()
    assert (root / "examples/python/onnxprobe.py").read_text() == generated, "run scripts/single_file.py"


def test_no_two_modules_define_the_same_name(root):
    body = ast.parse((root / "examples/python/onnxprobe.py").read_text()).body
    names = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names += [ast.unparse(target) for node in body if isinstance(node, ast.Assign) for target in node.targets]
    assert [name for name, count in Counter(names).items() if count > 1] == []


@pytest.mark.parametrize("form", ["package", "copied file"])
def test_saving_and_loading_need_no_pytorch(tmp_path, root, form):
    shutil.copy(root / "examples/python/onnxprobe.py", tmp_path)
    script = "import sys; sys.modules['torch'] = sys.modules['transformers'] = None; import onnxprobe, numpy; "
    script += "onnxprobe.save(sys.argv[1], [numpy.ones(2), {}]); print(onnxprobe.load(sys.argv[1]))"
    command = [sys.executable, "-B", "-c", script, tmp_path / "t.onnx"]
    folder = root / "python" if form == "package" else tmp_path
    assert subprocess.check_output(command, cwd=folder, text=True) == "[array([1., 1.]), {}]\n"


def test_the_single_file_can_be_loaded_by_its_path(tmp_path, root):
    spec = importlib.util.spec_from_file_location("unregistered", root / "examples/python/onnxprobe.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.save(tmp_path / "t.onnx", {"a": 1})
    assert module.load(tmp_path / "t.onnx") == {"a": 1}
    assert module.__all__ == onnxprobe.__all__
