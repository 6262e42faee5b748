"""The exports, conversions and recordings of a pretrained model, each made on first use and kept in the cache."""

import logging
import shutil
import sys
import tempfile
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from . import truth
from .bare import Tensors
from .cache import cache_folder, download

# Each model's usual exporter, whose export is also the one that is converted and quantised.
EXPORTERS = {
    "minilm": "torchscript", "resnet18": "torchscript", "distilgpt2": "dynamo", "dinov2": "torchscript",
    "t5-encoder": "dynamo", "whisper-encoder": "torchscript", "whole-whisper-encoder": "torchscript",
}  # fmt: skip
SHORT = [name for name in EXPORTERS if not name.startswith("whole-")]  # those that are quick enough for many trials
PUBLISHED = {"published": "onnx/model.onnx", "published-int8": "onnx/model_quantized.onnx"}  # of MiniLM only


class Pretrained:
    def __init__(self, name: str) -> None:
        self.name, self.exporter = name, EXPORTERS[name]
        self.folder = cache_folder() / "exports" / name
        self.folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def network(self) -> tuple[Any, dict[str, Any]]:
        from .networks import NETWORKS

        module, arguments = NETWORKS[self.name]()
        return module.eval(), arguments

    def recording(self, depth: str = "outputs") -> Path:
        """A folder with PyTorch's call, recorded down to its `outputs`, `submodules` or `operators`."""
        folder = self.folder / depth
        if not folder.exists():
            import torch

            sys.path.append(str(Path(__file__).resolve().parents[2] / "python"))
            import onnxprobe

            module, arguments = self.network
            activations: Any = {"outputs": False, "submodules": True, "operators": "operators"}[depth]
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                with torch.no_grad(), onnxprobe.record(module, Path(scratch, depth), activations=activations):
                    module(**arguments)
                shutil.move(Path(scratch, depth), folder)
        return folder

    def call(self) -> tuple[Tensors, NDArray[Any]]:
        """The inputs and PyTorch's output, kept without the recorder so that they can judge it."""
        file = self.folder / "call.npz"
        if not file.exists():
            module, arguments = self.network
            arrays = {name: x.detach().numpy() for name, x in {**arguments, "output": module(**arguments)}.items()}
            np.savez(file, allow_pickle=False, **arrays)
        feeds = dict(np.load(file))
        return feeds, feeds.pop("output")

    def sketches(self, depth: str) -> NDArray[Any]:
        """Samples of every tensor that PyTorch's `submodules` or `operators` show, also kept without the recorder."""
        file = self.folder / f"{depth}.npy"
        if not file.exists():
            from .networks import visible_tensors

            np.save(file, truth.sketches(visible_tensors(*self.network, depth)))
        return np.load(file)

    def file(self, form: str) -> Path:
        """`form` is torchscript, dynamo, float16, dynamic-int8, static-int8 or a key of PUBLISHED.

        The weights lie in a file beside the model, so that its variants can share them.
        """
        file = self.folder / f"{form}.onnx"
        if not file.exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                model = self.make(form, Path(scratch, "model.onnx"))
            file.with_suffix(".data").unlink(missing_ok=True)
            onnx.save(model, file, save_as_external_data=True, location=f"{form}.data")
        return file

    def make(self, form: str, scratch: Path) -> onnx.ModelProto:
        if form in PUBLISHED:
            return onnx.load(download("Xenova/all-MiniLM-L6-v2", PUBLISHED[form]))
        if form in ("torchscript", "dynamo"):
            export(*self.network, scratch, is_dynamo=form == "dynamo")
            return onnx.load(scratch)
        model = onnx.load(self.file(self.exporter))
        del model.graph.value_info[:]
        logging.disable(logging.WARNING)
        return halved(model) if form == "float16" else quantised(model, form, self.call()[0], scratch)


def export(module: Any, arguments: dict[str, Any], file: Path, is_dynamo: bool) -> None:
    import torch

    axes = {name: {0: "batch"} | ({1: "length"} if x.ndim == 2 else {}) for name, x in arguments.items()}
    options: dict[str, Any] = {"input_names": list(arguments), "output_names": ["output"], "opset_version": 18}
    if is_dynamo:
        options["dynamic_shapes"] = {name: dict.fromkeys(axes[name], torch.export.Dim.AUTO) for name in axes}
    else:
        # Without folding, an image model's normalisations stay nodes of their own.
        options |= {"dynamic_axes": axes, "do_constant_folding": "image" not in arguments}
    torch.onnx.export(module, tuple(arguments.values()), file, dynamo=is_dynamo, verbose=False, **options)


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
    converted.topological_sort(is_deterministic=True)
    return converted.model


def quantised(model: onnx.ModelProto, form: str, feeds: Tensors, scratch: Path) -> onnx.ModelProto:
    """Weights are unsigned, since ONNX Runtime's signed kernels saturate on some processors."""
    from onnxruntime import quantization

    unsigned = quantization.QuantType.QUInt8
    onnx.save(model, scratch)
    result = scratch.with_stem(form)
    # Outliers enter a transformer's narrowing layers, and quantising those would leave no room to tell a fault.
    sizes = {tensor.name: list(tensor.dims) for tensor in model.graph.initializer}
    products = [node for node in model.graph.node if node.op_type in ("MatMul", "Gemm")]
    spared = [node.name for node in products if (size := sizes.get(node.input[1])) is None or size[0] > size[1]]
    spared += [f"{name}_MatMul" for name in spared]  # as the dynamic quantiser renames a Gemm
    options = {"weight_type": unsigned, "per_channel": True, "nodes_to_exclude": spared}
    if form == "dynamic-int8":
        quantization.quantize_dynamic(scratch, result, **options)
    else:
        calls = iter([feeds])
        reader = SimpleNamespace(get_next=lambda: next(calls, None))
        options |= {"activation_type": unsigned, "op_types_to_quantize": list(truth.QUANTISED)}
        quantization.quantize_static(scratch, result, reader, **options)
    return onnx.load(result)
