"""Several recorders in one folder."""

from torch import nn

import onnxprobe


def test_two_recorders_in_one_folder_lose_no_call(tmp_path):
    first, second = nn.Identity(), nn.Identity()
    with onnxprobe.record(first, tmp_path), onnxprobe.record(second, tmp_path) as written:
        for number in range(6):
            (second if number % 2 else first)(number)
    assert [path.name for path in written] == [f"call{number}.inputs.onnx" for number in (1, 3, 5)]
    for number in range(6):
        assert onnxprobe.load(tmp_path / f"call{number}.inputs.onnx") == (number,)
        assert onnxprobe.load(tmp_path / f"call{number}.outputs.onnx") == number


def test_a_number_that_another_writer_has_claimed_is_left_to_it(tmp_path):
    model = nn.Identity()
    with onnxprobe.record(model, tmp_path) as written:
        (tmp_path / "call0.outputs.onnx").touch()
        model(5)
    assert written == [tmp_path / "call1.inputs.onnx"]
    assert (tmp_path / "call0.outputs.onnx").read_bytes() == b""
