"""Writes the samples in this folder with NumPy and onnx, so that the readers are tested against those writers.

version1.onnx is not among them: it is frozen, and docs/format.md lists what it holds.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

HERE = Path(__file__).parent


def main() -> None:
    table = np.arange(6, dtype=np.int16).reshape(2, 3)
    with (HERE / "version3.npy").open("wb") as file:
        np.lib.format.write_array(file, table, version=(3, 0))
    np.save(HERE / "table.npy", table)
    np.save(HERE / "complex_big_endian.npy", np.array([1 - 2j], ">c8"))
    np.save(HERE / "unicode_fortran.npy", np.asfortranarray(np.array([["a", "é"], ["", "😀b"]], ">U2")))
    np.save(HERE / "bytes.npy", np.array([b"ab", b""]))
    np.savez(HERE / "stored.npz", table=table, words=np.array(["é"]))  # NumPy gives every member a ZIP64 header
    np.savez_compressed(HERE / "deflated.npz", zeros=np.zeros(300_000, np.float32), table=table)
    onnx.save_tensor(numpy_helper.from_array(table, "table"), HERE / "table.pb")
    values = {
        "sequence": numpy_helper.from_list([table, table[0]], "s"),
        "nested_sequence": numpy_helper.from_list([[table], [table, table]], "s"),
        "empty_sequence": numpy_helper.from_list([], "s"),
        "optional": numpy_helper.from_optional(table, "o"),
        "optional_sequence": numpy_helper.from_optional([table, table], "o"),
        "absent": numpy_helper.from_optional(None, "o"),
    }
    for name, value in values.items():
        (HERE / f"{name}.pb").write_bytes(value.SerializeToString())


if __name__ == "__main__":
    main()
