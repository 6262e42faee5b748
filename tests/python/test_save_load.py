"""Saving and loading: nothing is lost, and what cannot be kept is refused."""

import collections
import dataclasses
import json
import resource

import numpy as np
import onnx
import pytest

import onnxprobe
from trees import fingerprint, random_tree, trees


@pytest.mark.parametrize("external_above", [2**31 - 1, 0])
def test_random_trees_come_back_bit_for_bit(tmp_path, external_above):
    for tree in trees(random_tree, 1500):
        onnxprobe.save(tmp_path / "t.onnx", tree, external_above=external_above)
        assert fingerprint(onnxprobe.load(tmp_path / "t.onnx")) == fingerprint(tree)


def test_files_pass_the_full_checker(tmp_path):
    for tree in trees(random_tree, 300):
        onnxprobe.save(tmp_path / "t.onnx", tree)
        onnx.checker.check_model(tmp_path / "t.onnx", full_check=True)


def test_names_and_metadata_follow_the_specification(tmp_path):
    onnxprobe.save(tmp_path / "t.onnx", {"12": [None], 12: "text", "a___b": ()})
    model = onnx.load(tmp_path / "t.onnx")
    assert [output.name for output in model.graph.output] == [
        "dict_12___list_0.___empty",
        "dict_%1___array",
        "dict._%2___tuple.___empty",
    ]
    assert {entry.key: entry.value for entry in model.metadata_props} == {
        "onnxprobe.version": "1",
        "onnxprobe.key:dict_12": "s2:12",
        "onnxprobe.key:dict_%1": "i2:12",
        "onnxprobe.type:dict_%1": "str",
        "onnxprobe.key:dict._%2": "s5:a___b",
    }


def test_fixtures_load_with_their_recorded_leaves(root):
    folder = root / "tests/data/fixtures"
    for case in json.loads((folder / "cases.json").read_text()):
        if case.get("builder"):
            continue
        tree = onnxprobe.load(folder / f"{case['id']}.onnx")
        for leaf in case["leaves"]:
            value = tree
            for step in leaf["path"]:
                value = value[tuple(step) if isinstance(step, list) else step]
            assert np.asarray(value).dtype.name == leaf["dtype"]
            if "random" not in leaf:
                total = np.asarray(value).astype(np.complex128).sum()
                assert total.real + total.imag == pytest.approx(leaf["sum"]), case["id"]


def test_odd_arrays_and_classes_keep_their_values(tmp_path):
    @dataclasses.dataclass
    class Point:
        x: int

    grid = np.arange(6, dtype=">i4").reshape(2, 3)
    onnxprobe.save(
        tmp_path / "t.onnx", [grid.T, np.float32(2), np.array(["é"]), Point(1), collections.OrderedDict(a=1)]
    )
    expected = [np.array([[0, 3], [1, 4], [2, 5]], "i4"), np.array(2, "f4"), np.array(["é"], object)]
    expected += [onnxprobe.Object("Point", {"x": 1}), {"a": 1}]
    assert fingerprint(onnxprobe.load(tmp_path / "t.onnx")) == fingerprint(expected)


def test_the_deepest_tree_allowed_comes_back(tmp_path):
    tree = 1
    for _ in range(256):
        tree = [tree]
    onnxprobe.save(tmp_path / "t.onnx", tree)
    assert onnxprobe.load(tmp_path / "t.onnx") == tree
    with pytest.raises(TypeError, match="deeper than 256"):
        onnxprobe.save(tmp_path / "t.onnx", [tree])


@pytest.mark.parametrize("bad", [2**63, print, np.array([None]), np.zeros(1, "M8[s]"), np.ma.zeros(1)])
def test_what_the_format_cannot_hold_is_refused_with_its_path(tmp_path, bad):
    with pytest.raises(TypeError, match=r"cannot save a\.1: "):
        onnxprobe.save(tmp_path / "t.onnx", {"a": [0, bad]})
    assert list(tmp_path.iterdir()) == []


def test_a_key_that_the_format_cannot_hold_is_refused(tmp_path):
    for key in (1.5, None, 2**63, ("a", 0.5)):
        with pytest.raises(TypeError, match="cannot save the key"):
            onnxprobe.save(tmp_path / "t.onnx", {key: 0})


def test_a_tensor_past_two_gibibytes_moves_to_external_data(tmp_path):
    big = np.zeros(2**31 + 8, np.uint8)
    big[-1] = 7
    onnxprobe.save(tmp_path / "t.onnx", {"big": big})
    loaded = onnxprobe.load(tmp_path / "t.onnx")["big"]
    (tmp_path / "t.onnx.data").unlink()
    assert loaded.shape == big.shape and loaded[-2:].tolist() == [0, 7]


def test_a_full_disk_leaves_the_previous_file_and_its_data(tmp_path):
    onnxprobe.save(tmp_path / "t.onnx", np.ones(100), external_above=0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        for external_above in (0, 2**30):
            with pytest.raises(OSError):
                onnxprobe.save(tmp_path / "t.onnx", np.zeros(1 << 20), external_above=external_above)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert onnxprobe.load(tmp_path / "t.onnx").sum() == 100
    assert sorted(file.name for file in tmp_path.iterdir()) == ["t.onnx", "t.onnx.data"]


def test_saving_again_removes_the_old_data(tmp_path):
    for external_above, files in [(0, 2), (0, 2), (2**30, 1)]:
        onnxprobe.save(tmp_path / "t.onnx", np.ones(100), external_above=external_above)
        assert len(list(tmp_path.iterdir())) == files


def test_bad_files_are_named_with_the_cause(tmp_path, root):
    onnxprobe.save(tmp_path / "t.onnx", np.ones(100), external_above=0)
    (tmp_path / "t.onnx.data").write_bytes(b"short")
    with pytest.raises(ValueError, match=r"t\.onnx: .* needs bytes 0 to 800"):
        onnxprobe.load(tmp_path / "t.onnx")
    with pytest.raises(ValueError, match="ordinary model"):
        onnxprobe.load(root / "examples/data/tiny-llm/model.onnx")
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/t.onnx").write_bytes((tmp_path / "t.onnx").read_bytes().replace(b"t.onnx.data", b"../our.data"))
    with pytest.raises(ValueError, match="outside its folder"):
        onnxprobe.load(tmp_path / "sub/t.onnx")


@pytest.mark.skipif(not hasattr(onnx.TensorProto, "FLOAT6E2M3"), reason="this onnx has no float6")
def test_a_dtype_that_is_newer_than_the_format_is_refused_by_name(tmp_path):
    array = np.ones(5).astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT6E2M3))
    with pytest.raises(TypeError, match="float6_e2m3"):
        onnxprobe.save(tmp_path / "t.onnx", array)
    assert list(tmp_path.iterdir()) == []
