"""Importing the package, and how the tool finds it."""

import os
import shutil
import subprocess
import sys

import pytest

import onnxprobe

REFERENCE = ["engines", "--engine", "reference", "--python"]


@pytest.fixture
def lone_tool(tool, tmp_path):
    """Like a user's program, it has no share/onnxprobe."""
    (tmp_path / "bin").mkdir()
    return type(tool)(shutil.copy(tool.path, tmp_path / "bin"))


def test_saving_and_loading_need_no_pytorch(tmp_path, root):
    script = "import sys; sys.modules['torch'] = sys.modules['transformers'] = None; import onnxprobe, numpy; "
    script += "onnxprobe.save(sys.argv[1], [numpy.ones(2), {}]); print(onnxprobe.load(sys.argv[1]))"
    command = [sys.executable, "-B", "-c", script, tmp_path / "t.onnx"]
    assert subprocess.check_output(command, cwd=root / "python", text=True) == "[array([1., 1.]), {}]\n"


def test_the_names_can_be_listed_and_imported_at_once():
    names = {}
    exec("from onnxprobe import *", names)
    assert names["save"] is onnxprobe.save
    assert {"Taps", "load", "verify"} <= set(names) & set(dir(onnxprobe))
    assert not hasattr(onnxprobe, "safe")


def test_an_interpreter_without_onnx_is_told_to_install_it(tool, tmp_path):
    bare = tmp_path / "bare"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    bare.chmod(0o755)
    assert "pip install 'onnx>=1.20'" in tool(*REFERENCE, bare, status=2).stderr


def test_the_bundled_package_comes_first_and_the_current_folder_is_ignored(tool, tmp_path):
    (tmp_path / "other").mkdir()
    for file in ("other/onnxprobe.py", "onnx.py"):
        (tmp_path / file).write_text("raise SystemExit(1)")
    path = os.pathsep.join([str(tmp_path / "other"), *filter(None, [os.getenv("PYTHONPATH")])])
    assert tool.json(*REFERENCE, sys.executable, cwd=tmp_path, env={**os.environ, "PYTHONPATH": path})["findings"] == []


def test_a_program_without_a_bundled_package_uses_the_interpreters(lone_tool, root):
    environment = {**os.environ, "PYTHONPATH": str(root / "python")}
    assert lone_tool.json(*REFERENCE, sys.executable, env=environment)["findings"] == []
    message = lone_tool(*REFERENCE, sys.executable, status=2, env={**os.environ, "PYTHONPATH": ""}).stderr
    assert "No module named 'onnxprobe'" in message
    assert "on PYTHONPATH" in message
