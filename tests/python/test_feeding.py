"""Recorded calls reach a model as its runtime would feed it, from files as people keep them."""

import os
import shlex
import shutil

import numpy as np
import onnxruntime
import pytest

import onnxprobe
from texts import written

DEPLOYED = "tests/data/deployed"
X = np.array([[1, -2, 3]], np.float32)


@pytest.fixture
def negation(tmp_path):
    return written(tmp_path / "model.onnx", "g (float[1,3] x) => (float[1,3] y) { y = Neg(x) }")


def test_a_merged_decoder_takes_its_first_branch_while_the_cache_is_empty(tool, root):
    folder = root / DEPLOYED / "use-cache-branch"
    text = tool("check", folder / "model.onnx", folder / "calls").stdout
    assert "use_cache_branch: true unless the cache is empty" in text
    assert "encoder_last_hidden_state is left out: it only repeats the input encoder_hidden_states" in text


def test_a_mask_that_generate_dropped_is_all_ones_and_never_the_positions(tool, root):
    folder = root / DEPLOYED / "mask-not-recorded"
    assert "attention_mask: ones" in tool("check", folder / "model.onnx", folder / "calls").stdout


def test_logits_of_the_last_position_are_held_to_that_position(tool, tmp_path):
    model = written(
        tmp_path / "model.onnx",
        "g (int64[1,t] ids, float[3,2] x) => (float[1,t,2] logits) { e = Gather(x, ids)  logits = Neg(e) }",
    )
    x = np.arange(1, 7, dtype=np.float32).reshape(1, 3, 2)
    np.savez(tmp_path / "inputs.npz", ids=np.array([[0, 1, 2]]), x=x[0])
    for position, status in [(2, 0), (0, 1)]:
        np.savez(tmp_path / "outputs.npz", logits=-x[:, position, None])
        tool("check", model, tmp_path, status=status)


def test_what_a_fused_attention_leaves_at_padded_positions_is_not_compared(tool, root, tmp_path):
    model = root / DEPLOYED / "tied-embedding/model.onnx"
    session = onnxruntime.InferenceSession(model)
    feeds = {item.name: np.zeros((2, 1, 0, 16), np.float32) for item in session.get_inputs()}
    feeds |= {"input_ids": np.arange(8).reshape(2, 4), "attention_mask": np.array([[1, 1, 1, 1], [1, 1, 0, 0]])}
    np.savez(tmp_path / "inputs.npz", **feeds)
    for position, status in [(3, 0), (1, 1)]:
        outputs = dict(zip([item.name for item in session.get_outputs()], session.run(None, feeds), strict=True))
        outputs["logits"][1, position] += 5
        np.savez(tmp_path / "outputs.npz", **outputs)
        tool("check", model, tmp_path, status=status)


def test_every_link_by_order_is_shown(tool, tmp_path):
    names = [f"a{letter}x" for letter in "abcdefghijklmnopqrst"]
    inputs = ", ".join(f"float[1,3] {name}" for name in names)
    model = written(tmp_path / "model.onnx", f"g ({inputs}) => (float[1,3] y) {{ y = Sum({', '.join(names)}) }}")
    onnxprobe.save(tmp_path / "c.inputs.onnx", (X,) * 20)
    onnxprobe.save(tmp_path / "c.outputs.onnx", 20 * X)
    text = tool("check", model, tmp_path).stdout
    assert [name for name in names if name not in text] == []


@pytest.mark.parametrize(("mask", "status"), [([1.0, 0.0, 1.0], 0), ([1.0, 0.5, 1.0], 1)])
def test_floats_feed_an_integer_input_only_if_they_are_whole(tool, tmp_path, mask, status):
    text = "g (float[1,3] x, int64[1,3] mask) => (float[1,3] y) { m = Cast<to = 1>(mask)  y = Mul(x, m) }"
    np.savez(tmp_path / "inputs.npz", x=X, mask=np.array([mask]))
    np.savez(tmp_path / "outputs.npz", y=np.array([[1, 0, 3]], np.float32))
    done = tool("check", written(tmp_path / "model.onnx", text), tmp_path, status=status)
    assert status == 0 or "the input 'mask' takes int64" in done.stdout


def test_a_folder_of_samples_is_a_call_for_each_file(tool, tmp_path, negation):
    for number in range(3):
        np.save(tmp_path / f"img{number}.npy", X + number)
    assert "in 3 calls" in tool("audit", negation, "--inputs", tmp_path).stdout


def test_polygraphys_folders_are_paired_file_by_file(tool, tmp_path, negation):
    from polygraphy.json import save_json

    for role, name, sign in [("inputs", "x", 1), ("outputs", "y", -1)]:
        (tmp_path / role).mkdir()
        for number in range(2):
            save_json({name: sign * (X + number)}, str(tmp_path / role / f"{number}.json"))
    for given in (tmp_path, tmp_path / "inputs"):
        assert [call["match"] for call in tool.json("check", negation, given)["calls"]] == [True, True]
    shutil.copy(tmp_path / "outputs/0.json", tmp_path / "outputs/1.json")
    assert [call["match"] for call in tool.json("check", negation, tmp_path, status=1)["calls"]] == [True, False]


def test_a_raw_dump_is_a_value(tool, tmp_path, negation):
    X.tofile(tmp_path / "x.bin")
    tool("run", negation, "--value", f"x={tmp_path / 'x.bin'}", "-o", tmp_path / "y.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], -X)


def test_an_empty_tmpdir_is_one_that_is_not_set(tool, negation):
    assert tool.json("audit", negation, env={**os.environ, "TMPDIR": ""})["match"]


def test_a_suggested_flag_survives_a_shell(tool, tmp_path):
    symbol = "it's a $size"
    model = written(tmp_path / "model.onnx", "g (float[odd,3] x) => (float[odd,3] y) { y = Neg(x) }", symbol=symbol)
    line = next(line for line in tool("audit", model).stdout.splitlines() if "--dim" in line)
    assert shlex.split(line[line.index("--dim") :]) == ["--dim", f"{symbol}=N,N"]
