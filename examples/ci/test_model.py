"""A gate for pytest. Run it in a folder that holds model.onnx and the recorded calls."""

import onnxprobe


def test_the_model_gives_the_recorded_outputs() -> None:
    result = onnxprobe.check("model.onnx", "calls", markdown="report.md")
    assert result, result
