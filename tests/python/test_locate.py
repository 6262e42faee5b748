"""`locate` on seeded faults that are renamed and fused, on quantised models, and against recorded activations."""

import numpy as np
import onnx
import pytest
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic

import onnxprobe
from faults import disguise, inject
from faults.trials import Subject

FOLDERS = {
    "tiny-llm": "examples/data/tiny-llm",
    "tiny-bert": "tests/data/models/tiny-bert",
    "tiny-convnet": "tests/data/models/tiny-convnet",
}


def tensors_in(tree):
    if isinstance(tree, np.ndarray):
        return [np.asarray(tree)]
    return [leaf for item in (tree.values() if isinstance(tree, dict) else tree) for leaf in tensors_in(item)]


@pytest.fixture(params=FOLDERS)
def subject(request, root, tool, tmp_path):
    folder = root / FOLDERS[request.param]
    model = onnx.load(folder / "model.onnx")
    onnx.save(model, tmp_path / "model.onnx")
    inputs = onnxprobe.load(folder / ("tuples" if request.param == "tiny-llm" else "") / "call0.inputs.onnx")
    feeds = dict(zip([value.name for value in model.graph.input], tensors_in(inputs), strict=True))
    return Subject(tool.path, tmp_path / "model.onnx", feeds, tmp_path / "variant.onnx")


def test_seeded_faults_are_named_and_reproduced(subject, tmp_path):
    for seed in range(40):
        trial = subject.fault(seed, "--repro", tmp_path / "bug", fuse=seed % 2 == 1)
        assert trial.is_exact, (seed, trial)
        assert trial.report["reproducer"]["verified"], (seed, trial)


def test_faults_as_converters_make_them_are_named(subject):
    subject.kinds = inject.CONVERTERS_KINDS
    for seed in [*range(15), 56]:
        trial = subject.fault(seed)
        assert trial.is_exact, (seed, trial)


def test_correct_variants_raise_no_alarm(subject):
    for name, rewrite in disguise.REWRITES.items():
        assert subject.harmless(name, rewrite(subject.load(), subject.candidate)).report["match"], name


def test_quantisation_is_drift(subject):
    model = subject.load()
    disguise.prune(model)
    quantize_dynamic(model, subject.candidate, weight_type=QuantType.QUInt8)
    assert subject.locate("quantised", [], [], subject.correct).report["fault"] == "drift"


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """A folder with an export and one call, recorded with its activations."""
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.BertConfig(
        vocab_size=64, initializer_range=0.3, attn_implementation="eager", use_cache=False, **sizes
    )
    model, ids = transformers.BertModel(config).eval(), torch.randint(64, (2, 7))
    with torch.no_grad(), onnxprobe.record(model, folder, activations=True):
        model(ids)
    torch.onnx.export(model, (ids,), folder / "model.onnx", dynamo=True, opset_version=18, verbose=False)
    return folder


def test_a_right_export_matches_its_activations(tool, bert):
    assert tool.json("locate", bert / "call0.activations.onnx", bert / "model.onnx", "--inputs", bert)["matched"] > 30


@pytest.mark.parametrize(
    ("old", "new", "module"),
    [("Erf", "Tanh", "encoder.layer.1.intermediate"), ("Softmax", "Hardmax", "encoder.layer.1.attention.self")],
)
def test_activations_name_the_submodule(tool, bert, tmp_path, old, new, module):
    model = onnx.load(bert / "model.onnx")
    node = [node for node in model.graph.node if node.op_type == old][-1]
    node.op_type = new
    onnx.save(model, tmp_path / "bad.onnx")
    report = tool.json("locate", bert / "call0.activations.onnx", tmp_path / "bad.onnx", "--inputs", bert, status=1)
    assert report["module"].startswith(module)
    assert node.name in [suspect["name"] for suspect in report["region"]]
