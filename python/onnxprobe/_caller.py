"""The user's line of code on whose behalf PyTorch or the recorder is running."""

from __future__ import annotations

import inspect
import warnings
from types import FrameType


def _user_frame() -> tuple[FrameType | None, int]:
    """The innermost frame outside PyTorch and onnxprobe, and how far above this function's frame it is."""
    frame, distance = inspect.currentframe(), 0
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not f"{module}.".startswith(("torch.", "contextlib.", f"{__package__}._")):
            break
        frame, distance = frame.f_back, distance + 1
    return frame, distance


def user_source() -> str:
    """`file.py:LINE`, or nothing in a thread that runs none of the user's code."""
    frame, _ = _user_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def warn_user(message: str) -> None:
    warnings.warn(f"onnxprobe: {message}", stacklevel=_user_frame()[1])
