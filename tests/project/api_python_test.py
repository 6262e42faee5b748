"""The public names of the Python module. A line may be added here, but none removed or changed."""

import inspect

import onnxprobe

PARAMETERS = {
    "save": "path value external_above",
    "load": "path as_torch",
    "record": "model folder activations limit memory",
    "verify": "module model calls flags",
    "assert_close": "expected actual arguments flags",
    "compare": "expected actual arguments flags",
    "check": "model recordings flags",
    "lint": "model arguments flags",
    "audit": "model arguments flags",
    "locate": "reference candidate arguments flags",
    "precision": "reference candidate arguments flags",
    "repair": "models output flags",
    "decode": "reference candidate prompt tokenizer steps flags",
    "get_include": "",
}


def test_the_module_has_these_names_and_no_others():
    assert set(onnxprobe.__all__) == {*PARAMETERS, "Error", "Object", "Result", "Taps", "Tensor"}
    for name, parameters in PARAMETERS.items():
        assert list(inspect.signature(getattr(onnxprobe, name)).parameters) == parameters.split()


def test_its_classes_have_these_attributes():
    assert set(vars(onnxprobe.Object("Name"))) == {"name", "facts"}
    assert set(vars(onnxprobe.Error("message"))) == {"code", "file", "place", "cause", "remedy"}
    assert set(vars(onnxprobe.Result({}, "", None, 0))) >= {"json", "html", "exit_status"}


def test_a_result_is_true_when_the_tool_finds_nothing_and_prints_as_its_text():
    assert onnxprobe.Result({}, "MATCH", None, 0)
    assert not onnxprobe.Result({}, "DIFFERENT", None, 1)
    assert str(onnxprobe.Result({}, "MATCH", None, 0)) == "MATCH"


def test_arguments_that_may_be_positional_stay_so():
    for function, count in ((onnxprobe.save, 2), (onnxprobe.load, 1), (onnxprobe.record, 2), (onnxprobe.verify, 3)):
        inspect.signature(function).bind(*[None] * count)
