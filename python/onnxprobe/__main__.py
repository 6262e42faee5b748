"""The `onnxprobe` command of a wheel: the tool, with the engines of this interpreter."""

import os
import signal
import sys

from ._result import Error
from ._tool import tool_environment, tool_path


def main() -> None:
    try:
        tool = tool_path()
    except Error as error:
        print(f"error[{error.code}]: {error}", file=sys.stderr)
        sys.exit(2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the tool would inherit that
    os.execve(tool, [tool, *sys.argv[1:]], tool_environment())


if __name__ == "__main__":
    main()
