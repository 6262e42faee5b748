#!/usr/bin/env python3
"""Writes graph/attribute_defaults.hpp from ONNX's schemas. With --check, only says whether the file is current."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx

TARGET = Path(__file__).resolve().parent.parent / "include/onnxprobe/graph/attribute_defaults.hpp"
HEAD = """#pragma once

// The attributes of ONNX's operators, written by scripts/attribute_defaults.py from ONNX's schemas. Do not edit.

#include <string_view>

namespace onnxprobe::detail::graph {

/// A line for each version of an operator at which its attributes change: the operator, the opset, and then each
/// attribute as NAME:TYPE=DEFAULT. The type is i, f, s, or * for any other. DEFAULT is empty if none is fixed.
// clang-format off
inline constexpr std::string_view attribute_defaults[] = {  // NOLINT(modernize-avoid-c-arrays)
"""
TAIL = """};
// clang-format on

}  // namespace onnxprobe::detail::graph
"""


def default_text(default: onnx.AttributeProto) -> str:
    if default.type == onnx.AttributeProto.UNDEFINED:
        return ""
    value = onnx.helper.get_attribute_value(default)
    items = value if isinstance(value, list) else [value]
    return ",".join(
        x.decode() if isinstance(x, bytes) else str(np.float32(x) if isinstance(x, float) else x) for x in items
    )


def attributes_text(schema: onnx.defs.OpSchema) -> str:
    kinds = onnx.defs.OpSchema.AttrType
    letters = {kinds.INT: "i", kinds.FLOAT: "f", kinds.STRING: "s"}
    return " ".join(
        f"{name}:{letters.get(attribute.type, '*')}={default_text(attribute.default_value)}"
        for name, attribute in sorted(schema.attributes.items())
    )


def table() -> str:
    versions = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "":
            versions[schema.name].append((schema.since_version, attributes_text(schema)))
    lines = []
    for name in sorted(versions):
        previous = ""
        for opset, attributes in sorted(versions[name]):
            if attributes != previous:
                line = f"{name} {opset} {attributes}".strip()
                lines.append(f'    "{line}",\n')
            previous = attributes
    return HEAD + "".join(lines) + TAIL


def main() -> None:
    if sys.argv[1:] != ["--check"]:
        TARGET.write_text(table())
    elif TARGET.read_text() != table():
        sys.exit(f"{TARGET.name} is out of date: run scripts/attribute_defaults.py")


if __name__ == "__main__":
    main()
