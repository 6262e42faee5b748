"""Temporary folders and runs of the tool that do not outlive this process, however it ends."""

from __future__ import annotations

import contextlib
import errno
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from ._result import Error

# It waits for the end of its input, which comes when every process that holds the pipe is gone.
_REMOVER = 'trap "" HUP INT TERM; read -r line; command -p rm -rf -- "$0"'
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Scratch:
    """A temporary folder for a `with` block. If this process is killed meanwhile, a shell removes the folder."""

    def __init__(self) -> None:
        with naming_full_folder():
            self.temporary = tempfile.TemporaryDirectory(prefix="onnxprobe-")
        self.folder = Path(self.temporary.name)
        self.remover = None
        if os.name == "posix":
            self.remover = subprocess.Popen(
                ["/bin/sh", "-c", _REMOVER, self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that it survives a signal to this process's group
            )

    def __enter__(self) -> Path:
        return self.folder

    def __exit__(self, *_: object) -> None:
        try:
            self.temporary.cleanup()
        finally:
            if self.remover:
                self.remover.kill()
                self.remover.communicate()

    def run(self, words: list[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[bytes]:
        """Runs the tool, which ends with this process or this call. The folder stays for as long as the tool does."""
        if not (self.remover and self.remover.stdin):
            return subprocess.run(words, capture_output=True, env=environment)
        watched, held = os.pipe()
        with open(watched, "rb"), open(held, "wb") as lifeline:
            tool = subprocess.Popen(
                words,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**environment, "ONNXPROBE_LIFELINE": str(watched)},
                pass_fds=(watched, self.remover.stdin.fileno()),
            )
            try:
                output, log = tool.communicate()
            except BaseException:
                lifeline.close()
                tool.communicate()
                raise
        return subprocess.CompletedProcess(words, tool.returncode, output, log)


@contextlib.contextmanager
def naming_full_folder() -> Iterator[None]:
    """For writes into the temporary folder: a lack of room there becomes the error that the tool gives for it."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        folder, cause = tempfile.gettempdir(), f"a temporary file cannot be written: {error.strerror}"
        remedy = "make room in this folder, or name another in TMPDIR"
        parts = {"code": "write_failed", "file": folder, "cause": cause, "remedy": remedy}
        raise Error(f"error[write_failed]: {folder}\n  cause:  {cause}\n  remedy: {remedy}", parts) from error
