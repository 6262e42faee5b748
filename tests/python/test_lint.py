"""lint against ONNX's checker on mutated models, and against ONNX Runtime on opsets."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from conftest import Tool

SOURCE = """
<ir_version: 8, opset_import: ["" : 17, "local" : 1, "ai.onnx.ml" : 3]>
g (float[2] x, bool c, int64 n) => (float[2] y) <float[2] w = {1, 2}, float[2] v = {3, 4}> {
    k = Constant<value = float[2] {5, 6}>()
    a = Sum(x, w, v, k, s)
    b = local.Outer(a, x)
    d = If(c) <
        then_branch = yes () => (float[2] t) <float[2] u = {7, 8}> { t = Add(b, u) },
        else_branch = no () => (float[2] e) {
            e = Loop(n, c, a) <body = step (int64 i, bool go, float[2] h) => (bool again, float[2] next) {
                again = Identity(go)
                next = Mul(h, b)
            }>
        }>
    f = ai.onnx.ml.Binarizer<threshold = 1.0>(d)
    y = Add(f, a)
}
<domain: "local", opset_import: ["" : 17]>
Inner (p) => (q) { q = Neg(p) }
<domain: "local", opset_import: ["" : 17, "local" : 1]>
Outer (p, r) => (q) { m = local.Inner(p) q = Add(m, r) }
"""
NAMES = [*"xcnywvksabdtueihfpqrm", "go", "again", "next", "fresh"]

Body = onnx.GraphProto | onnx.FunctionProto
Mutation = Callable[[onnx.ModelProto, random.Random], None]


def healthy() -> onnx.ModelProto:
    model = onnx.parser.parse_model(SOURCE)
    values, indices = numpy_helper.from_array(np.ones(1, np.float32), "s"), numpy_helper.from_array(np.array([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2]))
    return model


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def any_body(model: onnx.ModelProto, chance: random.Random) -> Body:
    bodies: list[Body] = [*graphs(model.graph), *model.functions]
    return chance.choice(bodies)


def rename_input(model: onnx.ModelProto, chance: random.Random) -> None:
    node = chance.choice([node for node in any_body(model, chance).node if node.input])
    node.input[0] = chance.choice(NAMES)


def add_node(model: onnx.ModelProto, chance: random.Random) -> None:
    body = any_body(model, chance)
    node = helper.make_node("Constant", [], [chance.choice(NAMES)], value_float=1.0)
    body.node.insert(chance.randrange(len(body.node) + 1), node)


def move_node(model: onnx.ModelProto, chance: random.Random) -> None:
    nodes = any_body(model, chance).node
    node = nodes.pop(chance.randrange(len(nodes)))
    nodes.insert(chance.randrange(len(nodes) + 1), node)


def rename_output(model: onnx.ModelProto, chance: random.Random) -> None:
    chance.choice(list(graphs(model.graph))).output[0].name = chance.choice(NAMES)


def add_input(model: onnx.ModelProto, chance: random.Random) -> None:
    body, name = any_body(model, chance), chance.choice(NAMES)
    if isinstance(body, onnx.FunctionProto):
        body.input.append(name)
    else:
        body.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]))


def add_initializer(model: onnx.ModelProto, chance: random.Random) -> None:
    tensor = numpy_helper.from_array(np.ones(2, np.float32), chance.choice(NAMES))
    chance.choice(list(graphs(model.graph))).initializer.append(tensor)


def drop_import(model: onnx.ModelProto, chance: random.Random) -> None:
    imports = chance.choice([model.opset_import, *(function.opset_import for function in model.functions)])
    del imports[chance.randrange(len(imports))]


def damage_tensor(model: onnx.ModelProto, chance: random.Random) -> None:
    sparse = model.graph.sparse_initializer[0]
    dense = [tensor for graph in graphs(model.graph) for tensor in graph.initializer]
    tensor = chance.choice([*dense, sparse.values, sparse.indices, model.graph.node[0].attribute[0].t])
    tensor.ClearField("raw_data")
    tensor.ClearField("float_data")
    if chance.random() < 0.5:
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="gone.bin")


def move_sparse_index(model: onnx.ModelProto, chance: random.Random) -> None:
    model.graph.sparse_initializer[0].indices.raw_data = np.array([chance.randrange(-1, 4)]).tobytes()


def checker_objection(file: Path) -> str:
    try:
        onnx.checker.check_model(file)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return ""


def findings(tool: Tool, file: Path, expected: bool) -> list[str]:
    return [finding["code"] for finding in tool.json("lint", file, status=int(expected))["findings"]]


@pytest.mark.parametrize(
    "mutate",
    [
        rename_input,
        add_node,
        move_node,
        rename_output,
        add_input,
        add_initializer,
        drop_import,
        damage_tensor,
        move_sparse_index,
    ],
)
def test_lint_objects_exactly_where_the_checker_does(tool: Tool, tmp_path: Path, mutate: Mutation) -> None:
    objections = 0
    for seed in range(25):
        model, file = healthy(), tmp_path / f"{seed}.onnx"
        mutate(model, random.Random(seed))
        file.write_bytes(model.SerializeToString())
        objection = checker_objection(file)
        print(f"seed {seed}: {objection}")
        assert bool(findings(tool, file, bool(objection))) == bool(objection)
        objections += bool(objection)
    assert objections > 0


@pytest.mark.parametrize("domain", ["ai.onnx.ml", "ai.onnx.training", "com.microsoft", "com.microsoft.nchwc", "mine"])
@pytest.mark.parametrize("version", [1, 2, 5, 6])
def test_an_opset_is_too_new_exactly_if_the_runtime_refuses_it(
    tool: Tool, tmp_path: Path, domain: str, version: int
) -> None:
    header = f'<ir_version: 8, opset_import: ["" : 17, "{domain}" : {version}]>'
    onnx.save(onnx.parser.parse_model(header + "g (float x) => (float y) { y = Neg(x) }"), tmp_path / "m.onnx")
    try:
        onnxruntime.InferenceSession(tmp_path / "m.onnx")
        expected = []
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
        expected = ["opset"]
    assert findings(tool, tmp_path / "m.onnx", bool(expected)) == expected
