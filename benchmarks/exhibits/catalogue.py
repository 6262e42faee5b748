"""The list of models. It was fixed before the first run, and a model that fails stays on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import exported, published, scikit


@dataclass
class Exhibit:
    made_by: str
    reference: str
    make: Callable[[Path], None]
    flaw: str = ""  # the code of a finding that is true of the model, as a run in bare ONNX Runtime confirms


PYTORCH, GENERATE, OWN_RUN = "PyTorch", "`generate()`", "ONNX Runtime 1.32"
OPTIMISER = "ONNX Runtime's transformer optimiser"
ZOO = {
    "smollm2": Exhibit("onnxruntime-genai", GENERATE, partial(exported.smollm2, "fp32")),
    "smollm2-int4": Exhibit("onnxruntime-genai", OWN_RUN, partial(exported.smollm2, "int4")),
    "whisper-encoder": Exhibit("optimum", PYTORCH, partial(exported.whisper, "encoder_model")),
    "whisper-merged-decoder": Exhibit("optimum", GENERATE, partial(exported.whisper, "decoder_model_merged")),
    "t5-encoder": Exhibit("optimum", PYTORCH, partial(exported.t5, "encoder_model")),
    "t5-merged-decoder": Exhibit("optimum", GENERATE, partial(exported.t5, "decoder_model_merged")),
    "distilgpt2-with-past": Exhibit("optimum", GENERATE, exported.distilgpt2),
    "resnet50": Exhibit("optimum", PYTORCH, exported.resnet50),
    # It declares 257 tokens for images of any size.
    "dinov2": Exhibit("optimum", PYTORCH, exported.dinov2, flaw="static-output-dim"),
    "detr": Exhibit("optimum", PYTORCH, exported.detr),
    "wav2vec2": Exhibit("optimum", PYTORCH, exported.wav2vec2),
    "minilm": Exhibit("optimum", PYTORCH, exported.minilm),
    "minilm-fused": Exhibit(OPTIMISER, PYTORCH, partial(exported.fused_minilm, "float32")),
    "minilm-fused-float16": Exhibit(OPTIMISER, PYTORCH, partial(exported.fused_minilm, "float16")),
    "minilm-fused-int8": Exhibit(OPTIMISER, OWN_RUN, partial(exported.fused_minilm, "int8")),
    "distilbert-sst2": Exhibit("`torch.onnx.export`", PYTORCH, exported.distilbert),
    "xenova-minilm": Exhibit("Xenova", PYTORCH, partial(published.minilm, is_quantised=False)),
    "xenova-minilm-int8": Exhibit("Xenova", OWN_RUN, partial(published.minilm, is_quantised=True)),
    "silero-vad": Exhibit("Silero", "its TorchScript model", published.silero_vad),
    "magika": Exhibit("Google", OWN_RUN, published.magika),
    "piper": Exhibit("Rhasspy", OWN_RUN, published.piper),
    **{name: Exhibit("skl2onnx", "scikit-learn", partial(scikit.make, name)) for name in scikit.NAMES},
}
