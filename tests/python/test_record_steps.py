"""The steps file: submodules' inputs, and every operator with its tensors and its line."""

import contextlib
import inspect
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import _get_current_dispatch_mode

import onnxprobe
from trees import fingerprint

pytestmark = pytest.mark.filterwarnings("error:onnxprobe")
GRADIENT_MODES = [torch.no_grad, torch.inference_mode, torch.enable_grad]
THROUGH_A_VIEW = "write through a view"


class Function(nn.Module):
    def __init__(self, function, **submodules):
        super().__init__()
        self.function = function
        for name, module in submodules.items():
            self.add_module(name, module)

    def forward(self, *args):
        return self.function(*args)


@pytest.fixture
def steps_of(tmp_path):
    def run(model, *args, **options):
        model = model if isinstance(model, nn.Module) else Function(model)
        with onnxprobe.record(model, tmp_path, **{"activations": "operators", **options}) as written:
            model(*args)
        return onnxprobe.load(str(written[0]).replace("inputs.onnx", "steps.onnx"))

    return run


def flow(steps):
    return [(step["op"], step["inputs"].tolist(), step["outputs"].tolist()) for step in steps["operators"]]


def values(steps):
    return [None if tensor is None else tensor.tolist() for tensor in steps["tensors"]]


def line_of(function, offset):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


def linear(weight):
    module = nn.Linear(len(weight[0]), len(weight), bias=False)
    module.weight.data = torch.tensor(weight)
    return module


def pytorch_settings():
    backends = torch.backends
    flags = backends.mkldnn.enabled, backends.mha.get_fastpath_enabled(), backends.cuda.flash_sdp_enabled()
    return _get_current_dispatch_mode(), flags


@pytest.mark.parametrize("gradients", GRADIENT_MODES)
def test_each_operator_has_its_tensors_module_and_line(steps_of, gradients):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.block = nn.Sequential(linear([[1.0, 2.0], [3.0, 4.0]]))
            self.register_buffer("shift", torch.tensor([10.0, 20.0]))

        def forward(self, x):
            y = self.block(x)
            return self.shift - y

    model, x = Model(), torch.tensor([[1.0, -1.0]])
    with gradients():
        steps = steps_of(model, x)
    assert list(steps) == ["submodules", "tensors", "names", "operators", "left_out"]
    assert flow(steps) == [
        ("aten.t.default", [0], [1]),
        ("aten.mm.default", [2, 1], [3]),
        ("aten.sub.Tensor", [4, 3], [5]),
    ]
    assert values(steps) == [[[1, 2], [3, 4]], [[1, 3], [2, 4]], [[1, -1]], [[-1, -1]], [10, 20], [[11, 21]]]
    assert steps["names"] == ["block.0.weight", "", "", "", "shift", ""]
    assert [step["module"] for step in steps["operators"]] == ["block.0", "block.0", ""]
    assert [step["source"] for step in steps["operators"]] == [line_of(Model.forward, n) for n in (1, 1, 2)]
    assert (steps["operators"][0]["inputs"].dtype, steps["left_out"]) == (np.int64, 0)


def test_a_model_without_code_of_its_own_gets_the_callers_line(tmp_path):
    model = nn.Sequential(nn.Tanh())
    with onnxprobe.record(model, tmp_path, activations="operators"):
        _, line = model(torch.ones(1)), inspect.currentframe().f_lineno
    assert [step["source"] for step in onnxprobe.load(tmp_path / "call0.steps.onnx")["operators"]] == [
        f"{__file__}:{line}"
    ]


def test_submodules_keep_their_inputs_as_on_entry_under_the_keys_of_the_activations(steps_of, tmp_path):
    relu = nn.ReLU(inplace=True)
    model = Function(lambda x: relu(input=relu(x) - 1), relu=relu).eval()
    steps = steps_of(model, torch.tensor([-1.0, 3.0]), activations=True)
    first, second = (np.array(x, "f4").view(onnxprobe.Tensor) for x in ([-1, 3], [-1, 2]))
    entries = {"relu": ((first,), {}), "relu#1": ((), {"input": second})}
    expected = {key: {"inputs": inputs, "training": False} for key, inputs in entries.items()}
    assert fingerprint(steps) == fingerprint({"submodules": expected})
    assert list(onnxprobe.load(tmp_path / "call0.activations.onnx")) == ["relu", "relu#1"]


def test_inputs_that_the_format_cannot_hold_become_none(steps_of):
    clique = [[] for _ in range(30)]
    for member in clique:
        member.extend(clique)
    inner = Function(lambda *args: args[-1])
    model = Function(lambda x: inner(print, {0.5: 1}, x.to_sparse(), clique[0], 7), inner=inner)
    entry = steps_of(model, torch.ones(1))["submodules"]["inner"]
    function, odd_keys, sparse, cycle, number = entry["inputs"][0]
    assert (function, odd_keys, sparse, cycle[0], number, entry["training"]) == (None, None, None, None, 7, True)


def test_operators_leave_the_other_files_as_they_are(tmp_path):
    model = nn.Sequential(linear([[1.0, -2.0]]), nn.ReLU(inplace=True))
    for activations in (True, "operators"):
        with onnxprobe.record(model, tmp_path, activations=activations):
            model(torch.ones(1, 2))
    for kind in ("inputs", "outputs", "activations"):
        assert (tmp_path / f"call0.{kind}.onnx").read_bytes() == (tmp_path / f"call1.{kind}.onnx").read_bytes()


@pytest.mark.parametrize("gradients", GRADIENT_MODES)
def test_a_write_through_a_view_is_a_step_when_the_base_is_next_read(steps_of, gradients):
    def function(x):
        y = x * 2
        y[0].add_(5)
        return -y

    with gradients():
        steps = steps_of(function, torch.tensor([1.0, 2.0]))
    assert flow(steps) == [
        ("aten.mul.Tensor", [0], [1]),
        ("aten.select.int", [1], [2]),
        ("aten.add_.Tensor", [2], [3]),
        (THROUGH_A_VIEW, [1, 3], [4]),
        ("aten.neg.default", [4], [5]),
    ]
    assert values(steps) == [[1, 2], [2, 4], 2, 7, [7, 4], [-7, -4]]
    assert steps["operators"][3]["source"] == line_of(function, 2)


def test_several_writes_are_a_chain_of_steps_also_when_the_result_is_only_returned(steps_of):
    def function(x):
        left, right = x.unbind(1)
        left.mul_(10)
        right.neg_()
        return x

    steps = steps_of(function, torch.tensor([[1, 2], [3, 4]]))
    assert flow(steps)[1:] == [
        ("aten.mul_.Tensor", [1], [3]),
        ("aten.neg_.default", [2], [4]),  # the columns interleave, but the first write did not touch this one
        (THROUGH_A_VIEW, [0, 3], [5]),
        (THROUGH_A_VIEW, [5, 4], [6]),
    ]
    assert values(steps)[5:] == [[[10, 2], [30, 4]], [[10, -2], [30, -4]]]


def test_a_write_to_the_base_reaches_a_view_but_a_change_of_shape_does_not(steps_of):
    def function(x):
        tail = x[1:]
        torch.add(x, 1, out=x)
        x.unsqueeze_(0)
        return -tail

    steps = steps_of(function, torch.tensor([1, 2]))
    assert flow(steps)[1:] == [
        ("aten.add.out", [0, 0], [2]),
        ("aten.unsqueeze_.default", [2], [3]),
        (THROUGH_A_VIEW, [1, 2], [4]),
        ("aten.neg.default", [4], [5]),
    ]
    assert values(steps) == [[1, 2], [2], [2, 3], [[2, 3]], [3], [-3]]


def test_a_parameter_that_the_call_changes_keeps_its_earlier_value(steps_of):
    layer = linear([[2.0]])
    with torch.no_grad():
        steps = steps_of(Function(lambda x: (layer(x), layer.weight.mul_(5)), layer=layer), torch.ones(1, 1))
    assert values(steps) == [[[2]], [[2]], [[1]], [[2]], [[10]]]


@pytest.mark.parametrize(
    ("memory", "kept"),
    [(48, "weight view x y"), (47, "weight x y"), (31, "x y"), (15, "x"), (0, "")],  # of 16, 16, 8 and 8 bytes
)
def test_the_memory_limit_drops_views_of_parameters_first_and_warns_once(tmp_path, memory, kept):
    model = linear([[1.0, 2.0], [3.0, 4.0]])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with onnxprobe.record(model, tmp_path, activations="operators", memory=memory):
            model(torch.ones(1, 2)), model(torch.ones(1, 2))
    steps = onnxprobe.load(tmp_path / "call1.steps.onnx")
    labelled = zip(["weight", "view", "x", "y"], steps["tensors"], strict=True)
    assert [label for label, tensor in labelled if tensor is not None] == kept.split()
    assert steps["left_out"] == 4 - len(kept.split())
    assert [f"memory={memory}" in str(warning.message) for warning in caught] == [True] * (memory < 48)
    assert onnxprobe.load(tmp_path / "call1.outputs.onnx").tolist() == [[3, 7]]


def test_a_tensor_that_the_format_cannot_hold_is_none_and_not_counted_as_left_out(steps_of):
    steps = steps_of(lambda x: x.to_sparse().to_dense(), torch.tensor([0.0, 2.0]))
    assert (values(steps), steps["left_out"]) == ([[0, 2], None, [0, 2]], 0)


@pytest.mark.parametrize("gradients", GRADIENT_MODES)
@pytest.mark.parametrize(
    ("make", "operands", "fine_step"),
    [
        (lambda: nn.LSTM(4, 4), 1, "sigmoid"),
        (lambda: nn.GRU(4, 4), 1, "tanh"),
        (lambda: nn.MultiheadAttention(4, 2, batch_first=True), 3, "softmax"),
        (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1, "softmax"),
        (lambda: Function(lambda x: nn.functional.scaled_dot_product_attention(*[x[None]] * 3)), 1, "softmax"),
    ],
)
def test_fused_operators_come_apart_and_give_the_same_result(tmp_path, gradients, make, operands, fine_step):
    torch.manual_seed(0)
    model, arguments, settings = make().eval(), [torch.randn(2, 3, 4)] * operands, pytorch_settings()
    with gradients():
        expected = model(*arguments)
        with onnxprobe.record(model, tmp_path, activations="operators"):
            actual = model(*arguments)
            assert pytorch_settings() == settings
    torch.testing.assert_close(actual, expected)
    names = " ".join(op for op, _, _ in flow(onnxprobe.load(tmp_path / "call0.steps.onnx")))
    assert fine_step in names
    assert [word for word in ("attention", "transformer", "rnn", "lstm", "gru", "linear") if word in names] == []


def test_gradients_flow_through_a_recorded_call(tmp_path):
    model = linear([[1.0, 2.0]])
    with onnxprobe.record(model, tmp_path, activations="operators"):
        model(torch.tensor([[3.0, 5.0]])).sum().backward()
    assert model.weight.grad.tolist() == [[3, 5]]


@pytest.mark.parametrize("activations", [False, True, "operators"])
def test_a_submodule_in_a_branch_of_torch_cond_still_runs_and_learns(tmp_path, activations):
    torch.compiler.reset()
    layer = linear([[3.0]])
    model = Function(lambda x: torch.cond(x.sum() > 0, lambda x: layer(x), lambda x: -layer(x), (x,)), layer=layer)
    with onnxprobe.record(model, tmp_path, activations=activations):
        model(torch.tensor([[2.0]])).backward()
    assert (onnxprobe.load(tmp_path / "call0.outputs.onnx").item(), layer.weight.grad.item()) == (6, 2)


def test_one_recorder_does_not_record_another(steps_of, tmp_path):
    model = nn.Sequential(nn.Tanh())
    with onnxprobe.record(model, tmp_path / "outer", activations="operators"):
        inner = steps_of(model, torch.ones(1))
    assert flow(inner) == flow(onnxprobe.load(tmp_path / "outer/call0.steps.onnx")) == [("aten.tanh.default", [0], [1])]


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_model_that_raises_leaves_no_mode_hook_or_file(tmp_path, error):
    def fail(_x):
        raise error

    model, settings = nn.Sequential(nn.Tanh(), Function(fail)), pytorch_settings()
    with pytest.raises(error), onnxprobe.record(model, tmp_path, activations="operators"):
        with pytest.raises(error):
            model(torch.ones(1))
        assert error is KeyboardInterrupt or pytorch_settings() == settings
        model(torch.ones(1))
    assert pytorch_settings() == settings
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
    assert list(tmp_path.iterdir()) == []


def test_a_submodule_whose_error_is_caught_is_no_longer_running(steps_of):
    def function(x):
        with contextlib.suppress(ZeroDivisionError):
            failing()
        return -x

    failing = Function(lambda: 1 / 0)
    steps = steps_of(Function(function, failing=failing), torch.ones(1))
    assert (steps["submodules"], [step["module"] for step in steps["operators"]]) == ({}, [""])


def test_the_inside_of_a_compiled_model_is_said_to_be_missing(steps_of):
    with pytest.warns(match="record the uncompiled model"):
        steps = steps_of(torch.compile(nn.Sequential(nn.Tanh()), backend="eager"), torch.ones(1), activations=True)
    assert "_orig_mod.0" not in steps["submodules"]


def test_a_compiled_model_is_recorded(tmp_path):
    model = Function(lambda x: -x)
    with onnxprobe.record(model, tmp_path):
        torch.compile(model, backend="eager")(torch.ones(1))
    assert onnxprobe.load(tmp_path / "call0.outputs.onnx").tolist() == [-1]
