"""Files that are made to be shared hold nothing private."""

import os

import numpy as np
import onnx
import onnx.parser
import pytest

import onnxprobe

SECRET = 'File "/home/ada/secret/net.py", line 7, in forward'
MODEL = """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
  y = If(c) <
    then_branch = a () => (float[2] t) { u = Mul(x, w)  t = local.Scale(u) },
    else_branch = b () => (float[2] e) <float[2] v = {3, 4}> { e = Add(x, v) }>
}
<domain: "local", opset_import: ["" : 18]>
Scale <by: tensor = float[2] {5, 6}> (p) => (q) { k = Constant<value: tensor = @by>()  q = OP(p, k) }"""


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from messages_in(inner)


def model_with(op):
    model = onnx.parser.parse_model(MODEL.replace("OP", op))
    model.functions[0].value_info.append(onnx.helper.make_tensor_value_info("k", onnx.TensorProto.FLOAT, [2]))
    return model


def annotated(model):
    """Protobuf's own reflection finds every place that can hold a note."""
    for message in list(messages_in(model)):
        if hasattr(message, "doc_string"):
            message.doc_string = SECRET
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=SECRET)
        if hasattr(message, "external_data"):
            message.external_data.add(key="basepath", value="/home/ada/secret")
    return model


@pytest.fixture
def files(tmp_path):
    for name, op in ("good", "Mul"), ("bad", "Div"):
        (tmp_path / f"{name}.onnx").write_bytes(annotated(model_with(op)).SerializeToString())
    np.savez(tmp_path / "in.npz", x=np.float32([1, 2]), c=np.array(True))
    return tmp_path


def test_a_reproducer_holds_no_stack_trace_and_no_path(tool, files):
    arguments = ["--inputs", files / "in.npz", "--repro", files / "bug"]
    report = tool.json("locate", files / "good.onnx", files / "bad.onnx", *arguments, status=1)
    assert report["reproducer"]["verified"]
    assert [node.op_type for node in onnx.load(files / "bug/model.onnx").graph.node][-1] == "Div"
    for file in (files / "bug").iterdir():
        assert b"secret" not in file.read_bytes()
        assert os.fsencode(files) not in file.read_bytes()


def test_a_dump_is_the_model_without_its_notes(tool, files):
    environment = {**os.environ, "ONNXRT_DUMP_PATH": str(files / "dump_")}
    tool("run", files / "good.onnx", files / "in.npz", "-o", files / "out.npz", env=environment)
    assert onnx.load(files / "dump_0.onnx") == model_with("Mul")


def test_a_randomized_call_loads_without_its_tokens_and_its_kept_leaves_are_named(tool, tmp_path):
    ids, mask = np.array([[101, 2026, 20786, 2003, 102]]), np.array([[1, 1, 1, 1, 0]])
    onnxprobe.save(tmp_path / "real.onnx", {"input_ids": ids, "attention_mask": mask, "prompt": "hello"})
    command = ["convert", tmp_path / "real.onnx", tmp_path / "shared.onnx", "--randomize"]
    assert [leaf["name"] for leaf in tool.json(*command)["kept"]] == ["attention_mask", "prompt"]
    replaced, kept = tool(*command).stdout.split("kept")[-2:]
    assert "input_ids" in replaced
    assert "attention_mask" in kept

    shared = onnxprobe.load(tmp_path / "shared.onnx")
    assert (shared["input_ids"].dtype, shared["input_ids"].shape) == (ids.dtype, ids.shape)
    assert set(shared["input_ids"].flat) <= set(range(101, 20787)) - set(ids.flat)
    assert shared["attention_mask"].tolist() == mask.tolist()
    onnx.checker.check_model(tmp_path / "shared.onnx", full_check=True)
