"""Our two writers and readers against each other, onnx-diagnostic, onnx.checker and ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx_diagnostic.helpers import string_type
from onnx_diagnostic.helpers.cache_helper import make_dynamic_cache
from onnx_diagnostic.helpers.mini_onnx_builder import (
    create_input_tensors_from_onnx_model,
    create_onnx_model_from_input_tensors,
)

import onnxprobe
from trees import fingerprint, random_classic_tree, random_tree, trees


def map_leaves(function, value):
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_leaves(function, item) for item in value)
    return function(value)


def to_torch(tree):
    return map_leaves(lambda x: torch.from_numpy(np.array(x)) if isinstance(x, onnxprobe.Tensor) else x, tree)


def from_torch(tree):
    return map_leaves(lambda x: x.numpy().view(onnxprobe.Tensor) if isinstance(x, torch.Tensor) else x, tree)


def names_and_metadata(path):
    model = onnx.load(path)
    return [output.name for output in model.graph.output], {entry.key: entry.value for entry in model.metadata_props}


@pytest.fixture(params=["python", "cpp"])
def write(request, tmp_path):
    """Saves a tree with one of our writers, and gives the file."""

    def save(tree):
        onnxprobe.save(tmp_path / "python.onnx", tree)
        if request.param == "cpp":
            request.getfixturevalue("tool")("convert", tmp_path / "python.onnx", tmp_path / "cpp.onnx")
        return str(tmp_path / f"{request.param}.onnx")

    return save


def test_we_read_what_onnx_diagnostic_writes(tmp_path):
    for tree in trees(random_classic_tree, 200):
        onnx.save(create_onnx_model_from_input_tensors(to_torch(tree)), tmp_path / "t.onnx")
        assert fingerprint(onnxprobe.load(tmp_path / "t.onnx")) == fingerprint(tree)


def test_dicts_stay_apart_where_onnx_diagnostic_dropped_a_last_none(tmp_path):
    onnx.save(create_onnx_model_from_input_tensors([{"a": 1, "n": None}, {"b": 2}, {"c": 3}]), tmp_path / "t.onnx")
    assert onnxprobe.load(tmp_path / "t.onnx") == [{"a": 1}, {"b": 2}, {"c": 3}]


def test_onnx_diagnostic_reads_what_we_write_under_the_names_it_would_choose(write):
    for tree in trees(random_classic_tree, 100):
        path = write(tree)
        theirs = create_onnx_model_from_input_tensors(to_torch(tree))
        assert names_and_metadata(path) == ([output.name for output in theirs.graph.output], {})
        for engine in ("ExtendedReferenceEvaluator", "onnxruntime"):
            read = create_input_tensors_from_onnx_model(path, engine=engine)
            assert fingerprint(from_torch(read)) == fingerprint(tree)


def test_a_dynamic_cache_crosses_in_both_directions(write, tmp_path):
    keys, values = torch.rand(1, 2, 3, 4), torch.rand(1, 2, 3, 4)
    cache = make_dynamic_cache([(keys, values)])
    onnx.save(create_onnx_model_from_input_tensors(cache), tmp_path / "theirs.onnx")
    ours = onnxprobe.load(tmp_path / "theirs.onnx", as_torch=True)
    for read in (ours, create_input_tensors_from_onnx_model(write(cache))):
        assert torch.equal(read.layers[0].keys, keys) and torch.equal(read.layers[0].values, values)


def test_onnx_runtime_runs_a_file_that_uses_every_extension(write):
    path = write({"12": None, 12: "text", "a___b": onnxprobe.Object("Output", {"x": np.arange(3.0)})})
    outputs = onnxruntime.InferenceSession(path).run(None, {})
    assert [output.tolist() for output in outputs] == [[], "text", [0, 1, 2]]


def test_cpp_rewrites_random_trees_bit_for_bit_and_validly(tool, tmp_path):
    for seed, tree in enumerate(trees(random_tree, 300)):
        onnxprobe.save(tmp_path / "python.onnx", tree, external_above=0 if seed % 4 == 0 else 2**30)
        tool("convert", tmp_path / "python.onnx", tmp_path / "cpp.onnx")
        assert fingerprint(onnxprobe.load(tmp_path / "cpp.onnx")) == fingerprint(tree), seed
        assert names_and_metadata(tmp_path / "cpp.onnx") == names_and_metadata(tmp_path / "python.onnx"), seed
        onnx.checker.check_model(tmp_path / "cpp.onnx", full_check=True)


def test_cpp_describes_a_tree_as_onnx_diagnostic_does(tool, tmp_path):
    caches = [{"past": make_dynamic_cache([(torch.ones(1, 2, 3, 4),) * 2] * 2)}]
    for tree in to_torch(trees(random_classic_tree, 100)) + caches:
        onnxprobe.save(tmp_path / "t.onnx", tree)
        assert tool.json("show", tmp_path / "t.onnx")["type"] == string_type(tree, with_shape=True)


def test_cpp_finds_the_one_element_that_python_changed(tool, tmp_path):
    x = np.arange(6, dtype="f4").reshape(2, 3)
    onnxprobe.save(tmp_path / "expected.onnx", {"none": None, 3: [x, x]})
    onnxprobe.save(tmp_path / "actual.onnx", {"none": None, 3: [x, np.where(x == 4, 4.5, x)]})
    leaves = tool.json("compare", tmp_path / "expected.onnx", tmp_path / "actual.onnx", status=1)["leaves"]
    wrong = [(leaf["path"], leaf["mismatches"], leaf["max_abs"]) for leaf in leaves if not leaf["match"]]
    assert wrong == [([3, 1], 1, 0.5)]
