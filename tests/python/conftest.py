"""Fixtures of the Python tests. ONNXPROBE_TOOL names the built tool (default: build/onnxprobe)."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# The package finds the tool by the same variable.
os.environ.setdefault("ONNXPROBE_TOOL", str(ROOT / "build" / "onnxprobe"))


class Tool:
    """Runs the onnxprobe executable, and fails the test unless it exits with `status`."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run([self.path, *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, status=0, **options):
        return json.loads(self(*arguments, "--json", status=status, **options).stdout)


@pytest.fixture(scope="session")
def root():
    """The top of the repository."""
    return ROOT


@pytest.fixture(scope="session")
def tool():
    path = Path(os.environ["ONNXPROBE_TOOL"]).resolve()
    assert path.is_file(), f"{path} does not exist: build the tool, or set ONNXPROBE_TOOL"
    return Tool(path)
