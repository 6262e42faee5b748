"""The user's own ONNX Runtime, with its providers and custom operators."""

from __future__ import annotations

import ctypes
import importlib.util
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from .worker import EngineError, Options, Source, Values, refuse_option

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime as ort

LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
FOREIGN_DTYPES = {
    f"tensor({name.lower()})": getattr(TensorProto, name)
    for name in ("BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ")
}
CPU = "CPUExecutionProvider"
PASSES_OFF = "optimization.disable_specified_optimizers"
FAILING_NODE = re.compile(r" node\. Name:'(.*?)' Status| node with name '(.*?)'|Node \((.*?)\) Op \(")


@contextmanager
def failing_as(code: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        message = " ".join(str(error).split())
        if "Failed to allocate memory" in message or "bad_alloc" in message:
            code = "out_of_memory"
        elif "NOT_IMPLEMENTED" in message or "is not a registered function/op" in message:
            code = "no_kernel"
        places = ["".join(groups) for groups in FAILING_NODE.findall(message)]
        raise EngineError(code, message, places[-1] if places else "") from error


def with_onnx_type(value: Any) -> Any:
    """ONNX Runtime takes no array of a dtype that NumPy lacks, but it takes the bits with the type's number."""
    number = helper.np_dtype_to_tensor_dtype(value.dtype) if isinstance(value, np.ndarray) else None
    if number not in FOREIGN_DTYPES.values():
        return value
    bits = np.array(value, order="C").view(f"u{value.itemsize}")
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, number)


def as_ort_values(feeds: Values) -> Values:
    return {
        name: value if isinstance(value, ort.OrtValue) else ort.OrtValue.ortvalue_from_numpy(np.array(value, order="C"))
        for name, value in feeds.items()
    }


def array_in(value: Any) -> Any:
    if value.data_type() not in FOREIGN_DTYPES:
        return value.numpy()
    dtype = helper.tensor_dtype_to_np_dtype(FOREIGN_DTYPES[value.data_type()])
    data = ctypes.string_at(value.data_ptr(), math.prod(value.shape()) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(value.shape())


def provider_key(name: str) -> str:
    return name.lower().removesuffix("executionprovider")


def plugin_devices(key: str, library: str | None) -> list[Any]:
    """The first device of a plugin provider. Without a library, that of the package onnxruntime_ep_KEY is taken."""
    package = f"onnxruntime_ep_{key}"
    if library is None and key.isidentifier() and importlib.util.find_spec(package):
        library = importlib.import_module(package).get_library_path()
    if library is None:
        return []
    if not hasattr(ort, "register_execution_provider_library"):
        raise EngineError("bad_argument", "plugin providers need ONNX Runtime 1.23 or later", remedy="upgrade it")
    ort.register_execution_provider_library(key, os.path.abspath(library))
    devices = [device for device in ort.get_ep_devices() if provider_key(device.ep_name) == key]
    if not devices:
        cause = f"{library} finds no device for the provider {key!r}"
        raise EngineError("bad_argument", cause, remedy="see that its driver is installed")
    return devices[:1]


@contextmanager
def hearing_passes(passes: list[str]) -> Iterator[None]:
    """Only the log tells which passes did something, and Python gets it only through standard error."""
    with tempfile.TemporaryFile() as log:
        error_stream = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(error_stream, 2)
            os.close(error_stream)
            log.seek(0)
            passes += dict.fromkeys(re.findall(r"GraphTransformer (\S+) modified: 1", log.read().decode("latin-1")))


def failing_later(error: EngineError) -> Callable[[Values], Values]:
    def run(_: Values) -> Values:
        raise error

    return run


def limit(before: str, opset: int, ir_version: int) -> int | None:
    """There is no query for a limit, but each is stated when a model exceeds it."""
    node = helper.make_node("Constant", [], ["y"], value_int=1)
    graph = helper.make_graph([node], "limit", [], [helper.make_tensor_value_info("y", 7, [])])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=ir_version)
    try:
        ort.InferenceSession(model.SerializeToString(), providers=[CPU])
    except Exception as error:
        found = re.search(before + r"(\d+)", str(error))
        return int(found[1]) if found else None
    return None


class Engine:
    def __init__(self, options: Options) -> None:
        ort.set_default_logger_severity(4)
        ort.disable_telemetry_events()
        arena = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(arena, ort.OrtArenaCfg(0, -1, -1, -1))
        self.libraries = [value for key, value in options if key == "custom_ops"]
        given = {key: value for key, value in options if key != "custom_ops"}
        self.level, self.threads = given.pop("optimize", "all"), int(given.pop("threads", 0))
        key = provider_key(given.pop("provider", "cpu"))
        available = {provider_key(name): name for name in ort.get_available_providers()}
        library = given.pop("provider_library", None)
        self.devices = plugin_devices(key, library) if library or key not in available else []
        if self.devices:
            available[key] = self.devices[0].ep_name
        if key not in available:
            cause = f"this ONNX Runtime has no execution provider {key!r}"
            remedy = f"choose among {', '.join(available)}; for a plugin, install onnxruntime-ep-{key}"
            raise EngineError("bad_argument", cause, remedy=remedy)
        self.provider = available[key]
        self.entries = {name: value for name, value in given.items() if "." in name}
        self.provider_options = {name: value for name, value in given.items() if "." not in name}
        if key == "cpu" and self.provider_options:
            known = "custom_ops, and the keys of a session's configuration, such as session.disable_prepacking"
            raise refuse_option("ONNX Runtime on the CPU", next(iter(self.provider_options)), known)
        self.session_options(self.level)  # so that a library which does not load is reported now
        has_tf32 = key in ("cuda", "tensorrt") and "0" not in (given.get("use_tf32"), os.getenv("NVIDIA_TF32_OVERRIDE"))
        self.greeting: Values = {
            "name": f"ONNX Runtime {ort.__version__}",
            "version": ort.__version__,
            "provider": key,
            "max_opset": limit("is till opset ", 9999, 7),
            "max_ir_version": limit("max supported IR version: ", 13, 9999),
            "uses_tf32": has_tf32,
            "levels": list(LEVELS)[: list(LEVELS).index(self.level)][::-1],
            "files": True,
            "passes": True,
            "external_data": tuple(map(int, ort.__version__.split(".")[:2])) >= (1, 21),
        }

    def session_options(self, level: str, passes_off: list[str] | None = None) -> Any:
        options = ort.SessionOptions()
        options.graph_optimization_level = LEVELS[level]
        options.intra_op_num_threads = self.threads
        # A second run would ask for one block for all its tensors, beside the memory that the first has left.
        options.enable_mem_pattern = False
        # Idle threads would spin while the caller needs the cores, and idle sessions would each keep their memory.
        entries = {"session.force_spinning_stop": "1", "session.use_env_allocators": "1", **self.entries}
        if passes_off is not None:
            entries[PASSES_OFF] = ";".join(filter(None, [entries.get(PASSES_OFF), *passes_off]))
            options.log_severity_level = 1
        if self.devices:
            options.add_provider_for_devices(self.devices, self.provider_options)
        for key, value in entries.items():
            options.add_session_config_entry(key, value)
        for library in self.libraries:
            options.register_custom_ops_library(os.path.abspath(library))
        return options

    def load(self, source: Source) -> Callable[[Values], Values]:
        if source.without_passes is None:
            return self.open(source)
        try:
            with hearing_passes(source.passes):
                return self.open(source)
        except EngineError as error:
            return failing_later(error)

    def open(self, source: Source) -> Callable[[Values], Values]:
        options = self.session_options(source.level or self.level, source.without_passes)
        if source.data_folder:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", source.data_folder)
        # Only a profile tells, in every version, where the nodes ran.
        options.enable_profiling = is_profiling = self.provider != CPU
        options.profile_file_prefix = os.path.join(tempfile.gettempdir(), f"profile-{os.urandom(6).hex()}")
        providers = () if self.devices else ([self.provider], [self.provider_options])
        with failing_as("load_failed"):
            session = ort.InferenceSession(source.model, options, *providers, enable_fallback=0)
        session.disable_fallback()
        names = [output.name for output in session.get_outputs()]
        returns_foreign_dtypes = any(output.type in FOREIGN_DTYPES for output in session.get_outputs())

        def run(feeds: Values) -> Values:
            nonlocal is_profiling
            given = {name: with_onnx_type(value) for name, value in feeds.items() if value is not None}
            with failing_as("run_failed"):
                if returns_foreign_dtypes:
                    results = list(map(array_in, session.run_with_ort_values(None, as_ort_values(given))))
                else:
                    results = session.run(None, given)
            placement = placement_in(Path(session.end_profiling())) if is_profiling else {}
            is_profiling = False
            return {"outputs": dict(zip(names, results, strict=True)), **placement}

        return run


def placement_in(profile: Path) -> Values:
    # Names are written without escapes, so a line may be no JSON.
    events = re.findall(r'"name" :"(.*?)_kernel_time".*"provider" : "(\w+)"', profile.read_text("utf-8", "replace"))
    profile.unlink()
    cpu_nodes = [node for node, provider in dict(events).items() if provider == CPU]
    return {"provider_node_count": len(dict(events)) - len(cpu_nodes), "cpu_nodes": cpu_nodes}
