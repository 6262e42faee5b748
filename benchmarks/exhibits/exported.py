"""Pretrained models, exported as their exporters' manuals say."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from faults.cache import cache_folder, download, overlay

from .calls import MINILM, encoded, pretrained, record, sound, write_own_run

HUB = str(cache_folder() / "hub")


def optimum(source: str | Path, task: str, folder: Path, part: str = "model") -> None:
    """The parts of one export are kept for the other rows that need them."""
    export = cache_folder() / "optimum" / Path(source).name
    if not export.exists():
        scratch = export.with_name(export.name + ".partial")
        command = ["-m", "optimum.exporters.onnx", "--model", source, "--task", task, "--cache_dir", HUB, scratch]
        subprocess.run([sys.executable, *command], env={**os.environ, "PYTHONPATH": overlay("optimum")}, check=True)
        scratch.rename(export)
    os.link(export / f"{part}.onnx", folder / "model.onnx")


def smollm2(precision: str, folder: Path) -> None:
    repository = "HuggingFaceTB/SmolLM2-135M-Instruct"
    flags = ["-m", repository, "-p", precision, "-e", "cpu", "-c", HUB, "-o", str(folder)]
    # PyTorch comes first: it needs a newer libstdc++ than the one that genai would load.
    builder = "import runpy, torch; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"
    subprocess.run([sys.executable, "-c", builder, *flags, "--extra_options", "hf_token=false"], check=True)
    prompt = dict(pretrained("AutoTokenizer", repository)("The capital of France is", return_tensors="pt"))
    model = pretrained("AutoModelForCausalLM", repository, dtype="float32")
    if precision == "fp32":
        record(folder, model, prompt, steps=3)
        return
    config = model.config
    empty = np.zeros((1, config.num_key_value_heads, 0, config.head_dim), np.float32)
    layers = range(config.num_hidden_layers)
    write_own_run(folder, prompt | {f"past_key_values.{i}.{role}": empty for i in layers for role in ("key", "value")})


def whisper(part: str, folder: Path) -> None:
    repository = "openai/whisper-tiny"
    optimum(repository, "automatic-speech-recognition-with-past", folder, part)
    features = dict(
        pretrained("AutoFeatureExtractor", repository)(sound(48000)[0], sampling_rate=16000, return_tensors="pt")
    )
    model = pretrained("AutoModelForSpeechSeq2Seq", repository)
    if part == "encoder_model":
        record(folder, model.get_encoder(), features)
    else:
        record(folder, model, features | {"language": "en"}, steps=3)


def t5(part: str, folder: Path) -> None:
    repository = "google-t5/t5-small"
    optimum(repository, "text2text-generation-with-past", folder, part)
    model = pretrained("AutoModelForSeq2SeqLM", repository)
    if part == "encoder_model":
        record(folder, model.get_encoder(), encoded(repository))
    else:
        record(folder, model, encoded(repository), steps=3)


def distilgpt2(folder: Path) -> None:
    repository = "distilbert/distilgpt2"
    optimum(repository, "text-generation-with-past", folder)
    prompt = dict(pretrained("AutoTokenizer", repository)("The capital of France is", return_tensors="pt"))
    record(folder, pretrained("AutoModelForCausalLM", repository), prompt, steps=3)


def picture(side: int) -> dict[str, Any]:
    from faults.networks import image

    return {"pixel_values": image(side)["image"]}


def resnet50(folder: Path) -> None:
    optimum("microsoft/resnet-50", "image-classification", folder)
    record(folder, pretrained("AutoModelForImageClassification", "microsoft/resnet-50"), picture(224))


def dinov2(folder: Path) -> None:
    """The export has no pooler, so that is not recorded."""
    from faults.networks import Vision

    optimum("facebook/dinov2-small", "feature-extraction", folder)
    record(folder, Vision(pretrained("AutoModel", "facebook/dinov2-small")), {"image": picture(224)["pixel_values"]})


def detr(folder: Path) -> None:
    """Its backbone is moved from timm's ResNet, which needs torchvision, to the same one in transformers."""
    import json

    import torch
    from safetensors.torch import load_file, save_file

    from faults.networks import name_in_transformers

    source = folder / "detr-resnet-50"
    source.mkdir()
    config = json.loads(Path(download("facebook/detr-resnet-50", "config.json")).read_text())
    backbone = {"model_type": "resnet", "out_features": ["stage4"]}
    (source / "config.json").write_text(
        json.dumps(
            config
            | {
                "use_timm_backbone": False,
                "use_pretrained_backbone": False,
                "backbone": None,
                "backbone_config": backbone,
            }
        )
    )

    def renamed(key: str) -> str:
        return re.sub(
            r"(?<=conv_encoder\.model\.).*", lambda rest: name_in_transformers(rest[0]).removeprefix("resnet."), key
        )

    weights = load_file(download("facebook/detr-resnet-50", "model.safetensors"))
    save_file({renamed(key): value for key, value in weights.items()}, source / "model.safetensors", {"format": "pt"})
    optimum(source, "object-detection", folder)
    model = pretrained("AutoModelForObjectDetection", source)
    # The export leaves out the hidden states.
    model.register_forward_hook(lambda _model, _args, out: {"logits": out.logits, "pred_boxes": out.pred_boxes})
    record(folder, model, picture(320) | {"pixel_mask": torch.ones(1, 64, 64, dtype=torch.int64)})
    shutil.rmtree(source)


def wav2vec2(folder: Path) -> None:
    import torch

    repository = "facebook/wav2vec2-base-960h"
    optimum(repository, "automatic-speech-recognition", folder)
    record(folder, pretrained("AutoModelForCTC", repository), {"input_values": torch.from_numpy(sound(16000))})


def record_minilm(folder: Path) -> None:
    record(folder, pretrained("AutoModel", MINILM, add_pooling_layer=False), encoded(MINILM))


def minilm(folder: Path) -> None:
    optimum(MINILM, "feature-extraction", folder)
    record_minilm(folder)


def fused_minilm(dtype: str, folder: Path) -> None:
    from onnxruntime import quantization
    from onnxruntime.transformers.optimizer import optimize_model

    # The optimiser's patterns are those of eager attention, which this export has.
    model = optimize_model(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "bert", 12, 384, opt_level=0)
    if dtype == "float16":
        model.convert_float_to_float16(keep_io_types=True)
    file = folder / "model.onnx"
    model.save_model_to_file(str(file))
    if dtype != "int8":
        record_minilm(folder)
        return
    # Unsigned, since ONNX Runtime's signed kernels saturate on some processors.
    quantization.quantize_dynamic(
        file, file, weight_type=quantization.QuantType.QUInt8, extra_options={"DefaultTensorType": 1}
    )
    write_own_run(folder, encoded(MINILM))


def distilbert(folder: Path) -> None:
    import torch

    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = pretrained("AutoModelForSequenceClassification", repository).eval()
    tokens = {name: x for name, x in encoded(repository).items() if name != "token_type_ids"}
    axes = dict.fromkeys(tokens, {0: "batch", 1: "length"})  # noqa: RUF024
    torch.onnx.export(model, (), folder / "model.onnx", kwargs=tokens, dynamic_shapes=axes, dynamo=True)
    record(folder, model, tokens)
