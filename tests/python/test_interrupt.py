"""An interrupted command leaves no temporary file, and ends by the signal."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from conftest import Tool


def interrupt_once_it_writes(command: list[object], folder: Path, number: signal.Signals) -> int:
    # A shell makes its background jobs ignore SIGINT, and the tool would inherit that.
    words = ["env", "--default-signal", *map(str, command)]
    with subprocess.Popen(words, env={**os.environ, "TMPDIR": str(folder)}) as process:
        while not any(folder.iterdir()) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(number)
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_archive_leaves_nothing(tool: Tool, tmp_path: Path, number: signal.Signals) -> None:
    # A sparse file, so large that the archive cannot be done before the signal comes.
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (2 << 30,))
    out = tmp_path / "out"
    out.mkdir()
    assert interrupt_once_it_writes([tool.path, "convert", tmp_path / "x.npy", out / "x.npz"], out, number) == -number
    assert list(out.iterdir()) == []
