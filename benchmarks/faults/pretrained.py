"""Three pretrained models as ONNX files with one short call each, made once and kept in the cache folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]
SENTENCES = ["The export runs, but its answers are slightly wrong on every input.", "Which node is to blame?"]


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "onnxprobe"
    return Path(os.environ.get("ONNXPROBE_DEPS", default)) / "models"


def download(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, file, cache_dir=cache_folder() / "hub"))


def tokens(repository: str) -> Feeds:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(SENTENCES)
    return {
        "input_ids": np.array([item.ids for item in encoded], np.int64),
        "attention_mask": np.array([item.attention_mask for item in encoded], np.int64),
    }


def minilm(_scratch: Path) -> tuple[onnx.ModelProto, Feeds]:
    repository = "Xenova/all-MiniLM-L6-v2"
    feeds = tokens(repository)
    feeds["token_type_ids"] = np.zeros_like(feeds["input_ids"])
    return onnx.load(download(repository, "onnx/model.onnx")), feeds


def resnet18(scratch: Path) -> tuple[onnx.ModelProto, Feeds]:
    import torch
    from safetensors.torch import load_file
    from transformers import ResNetConfig, ResNetForImageClassification

    def renamed(key: str) -> str:
        """From timm's name of a weight to that in transformers."""
        *module, leaf = key.split(".")
        if module == ["fc"]:
            return f"classifier.1.{leaf}"
        part = "convolution" if module[-1] in ("conv1", "conv2", "0") else "normalization"
        if len(module) == 1:
            return f"resnet.embedder.embedder.{part}.{leaf}"
        branch = "shortcut" if module[2] == "downsample" else f"layer.{int(module[2][-1]) - 1}"
        return f"resnet.encoder.stages.{int(module[0][-1]) - 1}.layers.{module[1]}.{branch}.{part}.{leaf}"

    sizes = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000}
    model: Any = ResNetForImageClassification(ResNetConfig(layer_type="basic", **sizes)).eval()
    weights = load_file(download("timm/resnet18.a1_in1k", "model.safetensors"))
    model.load_state_dict({renamed(key): value for key, value in weights.items()})
    image = np.random.default_rng(0).standard_normal((1, 3, 28, 28), np.float32).repeat(8, 2).repeat(8, 3)
    names: Any = {"input_names": ["image"], "output_names": ["logits"], "dynamic_axes": {"image": {0: "batch"}}}
    # Without folding, the normalisations stay nodes of their own.
    torch.onnx.export(model, (torch.from_numpy(image),), scratch, dynamo=False, do_constant_folding=False, **names)
    return onnx.load(scratch), {"image": image}


def distilgpt2(scratch: Path) -> tuple[onnx.ModelProto, Feeds]:
    import torch
    from transformers import AutoModelForCausalLM

    repository = "distilbert/distilgpt2"
    model: Any = AutoModelForCausalLM.from_pretrained(
        repository, cache_dir=cache_folder() / "hub", attn_implementation="eager", use_cache=False
    )
    feeds = tokens(repository)
    axes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    kwargs = {name: torch.from_numpy(value) for name, value in feeds.items()}
    options: Any = {"dynamic_shapes": dict.fromkeys(feeds, axes), "output_names": ["logits"], "verbose": False}
    torch.onnx.export(model.eval(), (), scratch, kwargs=kwargs, dynamo=True, external_data=False, **options)
    return onnx.load(scratch), feeds


MAKERS: dict[str, Callable[[Path], tuple[onnx.ModelProto, Feeds]]] = {
    "minilm": minilm,
    "resnet18": resnet18,
    "distilgpt2": distilgpt2,
}


def prepared(name: str) -> tuple[Path, Feeds]:
    """The model's file, whose weights lie beside it so that variants can share them, and its inputs."""
    folder = cache_folder() / "faults" / name
    if not (folder / "inputs.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        model, feeds = MAKERS[name](folder / "export.onnx")
        for stale in ("export.onnx", "weights.data"):
            (folder / stale).unlink(missing_ok=True)
        onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.data")
        np.savez(folder / "inputs.npz", allow_pickle=False, **feeds)
    return folder / "model.onnx", dict(np.load(folder / "inputs.npz"))
