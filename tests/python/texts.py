"""Models from ONNX's text syntax."""

import numpy as np
import onnx
import onnx.parser

HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'


def written(file, text, header=HEADER, symbol="odd", **weights):
    """A node is named after its first output. `symbol` replaces `odd`, for one that the syntax cannot spell."""
    model = onnx.parser.parse_model(header + text)
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    for value in [*model.graph.input, *model.graph.output]:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param == "odd":
                dim.dim_param = symbol
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, file)
    return file


def codes(report, kind="findings"):
    return [finding["code"] for finding in report[kind]]


def snr(expected, actual):
    """In dB; very low if anything is not finite."""
    expected, actual = np.asarray(expected, "d"), np.asarray(actual, "d")
    return np.nan_to_num(10 * np.log10(np.sum(expected**2) / (np.sum((actual - expected) ** 2) + 1e-40)), nan=-999)
