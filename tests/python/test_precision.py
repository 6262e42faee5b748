"""The gates against SciPy, and `precision` against ONNX Runtime's own quantisers."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from scipy import spatial, special

WIDTH = 32
UNSIGNED = {"weight_type": quantization.QuantType.QUInt8}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("noise", [0.003, 1])
def test_the_figures_are_scipys(tool, tmp_path, dtype, noise):
    random = np.random.default_rng(0)
    expected = (4 * random.normal(size=(2, 9, 5000))).astype(dtype)
    actual = np.asfortranarray((expected + noise * random.normal(size=expected.shape)).astype(dtype))
    np.save(tmp_path / "e.npy", expected)
    np.save(tmp_path / "a.npy", actual)
    (leaf,) = tool.json("compare", "e.npy", "a.npy", "--max-kl", 9, cwd=tmp_path)["leaves"]
    e, a = (array.astype(np.float64).reshape(18, -1) for array in (expected, actual))
    assert leaf["snr_db"] == pytest.approx(10 * np.log10((e**2).sum() / ((a - e) ** 2).sum()), rel=1e-5)
    assert leaf["row_cosine"] == pytest.approx(1 - max(map(spatial.distance.cosine, e, a)), rel=1e-6)
    assert leaf["top1"] == np.mean(e[np.arange(18), a.argmax(1)] == e.max(1))
    assert leaf["kl"] == pytest.approx(
        special.rel_entr(special.softmax(e, 1), special.softmax(a, 1)).sum(1).mean(), rel=1e-4, abs=1e-6
    )


def layers_with_one_outlier(file):
    """Four layers. One weight of the third is so large that the others get few steps, but meets only zeros."""
    random, nodes, weights = np.random.default_rng(1), [], []
    for layer in range(4):
        weight = (random.normal(size=(WIDTH, WIDTH)) / np.sqrt(WIDTH)).astype(np.float32)
        weight[:, 0] = 0
        weight[0, 1] = 25 if layer == 2 else 0
        weights.append(numpy_helper.from_array(weight, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [f"x{layer}", f"w{layer}"], [f"p{layer}"], f"product{layer}"))
        nodes.append(helper.make_node("Tanh", [f"p{layer}"], [f"x{layer + 1}"], f"tanh{layer}"))
    ports = [[helper.make_tensor_value_info(name, 1, ["n", WIDTH])] for name in ("x0", "x4")]
    onnx.save(
        helper.make_model(
            helper.make_graph(nodes, "g", *ports, weights), opset_imports=[helper.make_opsetid("", 21)], ir_version=10
        ),
        file,
    )
    return {"x0": random.normal(size=(64, WIDTH)).astype(np.float32)}


def quantize(form, source, target, feeds, kept):
    if form == "dynamic":
        return quantization.quantize_dynamic(source, target, nodes_to_exclude=kept, **UNSIGNED)
    if form == "4 bits":
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, nodes_to_exclude=kept)
        quantizer.process()
        return onnx.save(quantizer.model.model, target)
    calls = iter([feeds])
    options = {"activation_type": quantization.QuantType.QUInt8, "op_types_to_quantize": ["MatMul"], **UNSIGNED}
    reader = SimpleNamespace(get_next=lambda: next(calls, None))
    return quantization.quantize_static(
        source, target, reader, quantization.QuantFormat[form], nodes_to_exclude=kept, **options
    )


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator", "4 bits"])
def test_quantising_again_without_the_kept_node_gives_what_was_predicted(tool, tmp_path, form):
    source, target = tmp_path / "float.onnx", tmp_path / "small.onnx"
    feeds = layers_with_one_outlier(source)
    np.savez(tmp_path / "x.npz", **feeds)
    quantize(form, source, target, feeds, [])
    report = tool.json(
        "precision", source, target, "--inputs", tmp_path / "x.npz", "--keep", 1, "--html", tmp_path / "page.html"
    )
    assert sorted(unit["name"] for unit in report["units"]) == [f"product{layer}" for layer in range(4)]
    assert min(unit["weight_snr_db"] for unit in report["units"]) > 10
    assert form == "4 bits" or report["keep"] == ["product2"]
    assert (tmp_path / "page.html").read_text().count("<svg") == 2

    quantize(form, source, target, feeds, report["keep"])
    expected, actual = (ort.InferenceSession(file).run(None, feeds)[0] for file in (source, target))
    snr = 10 * np.log10((expected**2).sum() / ((actual - expected) ** 2).sum())
    assert report["restored_leaves"][0]["snr_db"] == pytest.approx(snr, abs=1.5)


def with_small_biases(file, fault=0.0):
    """Three Gemms, whose biases are smaller than the noise of int8."""
    random, nodes, weights = np.random.default_rng(2), [], []
    for layer in range(3):
        weight = random.normal(size=(WIDTH, WIDTH)) / np.sqrt(WIDTH)
        bias = 0.005 * random.normal(size=WIDTH)
        for name, array in {f"w{layer}": weight, f"b{layer}": bias, f"c{layer}": np.array(1 + fault)}.items():
            weights.append(numpy_helper.from_array(array.astype(np.float32), name))
        nodes.append(helper.make_node("Gemm", [f"x{layer}", f"w{layer}", f"b{layer}"], [f"p{layer}"], f"layer{layer}"))
        nodes.append(helper.make_node("Mul", [f"p{layer}", f"c{layer}"], [f"q{layer}"], f"gain{layer}"))
        nodes.append(helper.make_node("Tanh", [f"q{layer}"], [f"x{layer + 1}"], f"tanh{layer}"))
    ports = [[helper.make_tensor_value_info(name, 1, ["n", WIDTH])] for name in ("x0", "x3")]
    graph = helper.make_graph(nodes, "g", *ports, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10), file)
    return {"x0": random.normal(size=(64, WIDTH)).astype(np.float32)}


@pytest.mark.parametrize("renames", [False, True])
def test_a_restored_gemm_gets_its_bias_once(tool, tmp_path, renames):
    source, target = tmp_path / "float.onnx", tmp_path / "small.onnx"
    np.savez(tmp_path / "x.npz", **with_small_biases(source))
    quantization.quantize_dynamic(source, target, **UNSIGNED)
    if renames:
        model = onnx.load(target)
        del model.graph.value_info[:]
        for names in (names for node in model.graph.node for names in (node.input, node.output)):
            names[:] = [f"other_{name}" if name[0] == "p" else name for name in names]
        onnx.save(model, target)
    report = tool.json("precision", source, target, "--inputs", tmp_path / "x.npz", "--keep", 3)
    assert sorted(report["keep"]) == ["layer0", "layer1", "layer2"]
    assert float(report["restored_leaves"][0]["snr_db"]) > 100
    assert report["notes"] == []


def test_a_loss_that_no_unit_explains_is_named(tool, tmp_path):
    source, wrong, target = tmp_path / "float.onnx", tmp_path / "wrong.onnx", tmp_path / "small.onnx"
    np.savez(tmp_path / "x.npz", **with_small_biases(source))
    with_small_biases(wrong, fault=0.05)
    quantization.quantize_dynamic(wrong, target, **UNSIGNED)
    (note,) = tool.json("precision", source, target, "--inputs", tmp_path / "x.npz", "--keep", 0)["notes"]
    assert "the models also differ elsewhere" in note
