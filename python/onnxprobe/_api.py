"""The public names, which the package loads on first use."""

from ._commands import assert_close, audit, check, compare, lint, locate, precision, repair
from ._decode import decode
from ._reading import load
from ._recorder import record
from ._result import Error, Result
from ._taps import Taps
from ._tool import get_include
from ._tree import Object, Tensor
from ._verify import verify
from ._writing import save

__all__ = [
    "Error",
    "Object",
    "Result",
    "Taps",
    "Tensor",
    "assert_close",
    "audit",
    "check",
    "compare",
    "decode",
    "get_include",
    "lint",
    "load",
    "locate",
    "precision",
    "record",
    "repair",
    "save",
    "verify",
]
