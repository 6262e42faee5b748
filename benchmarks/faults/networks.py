"""Pretrained PyTorch models of six kinds, each with one short call. Importing this imports PyTorch."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .cache import cache_folder, download

Arguments = dict[str, Any]
SENTENCES = ["The export runs, but its answers are slightly wrong on every input.", "Which node is to blame?"]


class Text(torch.nn.Module):
    """Gives a text model the plain signature that both exporters take."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


class Vision(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Any) -> Any:
        return self.model(image)[0]


def load(kind: Any, repository: str, **options: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(repository, cache_dir=cache_folder() / "hub", attn_implementation="eager", **options)


def text(kind: Any, repository: str, **options: Any) -> tuple[Any, Arguments]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(SENTENCES)
    return Text(load(kind, repository, use_cache=False, **options)), {
        "input_ids": torch.tensor([item.ids for item in encoded]),
        "attention_mask": torch.tensor([item.attention_mask for item in encoded]),
    }


def image(side: int) -> Arguments:
    blocks = np.random.default_rng(0).standard_normal((1, 3, side // 8, side // 8), np.float32)
    return {"image": torch.from_numpy(blocks.repeat(8, 2).repeat(8, 3))}


def name_in_transformers(key: str) -> str:
    """From timm's name of a ResNet's weight to that in transformers."""
    *module, leaf = key.split(".")
    if module == ["fc"]:
        return f"classifier.1.{leaf}"
    part = "convolution" if module[-1] in ("conv1", "conv2", "conv3", "0") else "normalization"
    if len(module) == 1:
        return f"resnet.embedder.embedder.{part}.{leaf}"
    branch = "shortcut" if module[2] == "downsample" else f"layer.{int(module[2][-1]) - 1}"
    return f"resnet.encoder.stages.{int(module[0][-1]) - 1}.layers.{module[1]}.{branch}.{part}.{leaf}"


def resnet18() -> tuple[Any, Arguments]:
    sizes: Any = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000}
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(layer_type="basic", **sizes))
    weights = load_file(download("timm/resnet18.a1_in1k", "model.safetensors"))
    model.load_state_dict({name_in_transformers(key): value for key, value in weights.items()})
    return Vision(model), image(224)


def whisper_encoder() -> tuple[Any, Arguments]:
    """Cut from thirty seconds of sound to one. The image is a spectrogram."""
    encoder = load(transformers.AutoModel, "openai/whisper-tiny").encoder
    encoder.config.max_source_positions = 50
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:50].clone())
    spectrogram = np.random.default_rng(0).uniform(-1, 1, (1, 20, 25)).astype(np.float32).repeat(4, 1).repeat(4, 2)
    return Vision(encoder), {"image": torch.from_numpy(spectrogram)}


def whole_whisper_encoder() -> tuple[Any, Arguments]:
    """On its thirty seconds of sound."""
    spectrogram = np.random.default_rng(0).uniform(-1, 1, (1, 80, 3000)).astype(np.float32)
    return Vision(load(transformers.AutoModel, "openai/whisper-tiny").encoder), {"image": torch.from_numpy(spectrogram)}


def visible_tensors(module: Any, arguments: Arguments, depth: str) -> list[Any]:
    """The arrays that enter or leave the `submodules` in one call, or that the `operators` return."""
    seen: list[Any] = []

    def keep(*trees: Any) -> None:
        seen.extend(leaf.detach().clone() for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor))

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
            keep(result := operator(*args, **(kwargs or {})))
            return result

    with torch.no_grad(), ExitStack() as stack:
        if depth == "operators":
            stack.enter_context(Watcher())
        else:
            for part in module.modules():
                stack.enter_context(part.register_forward_hook(keep, with_kwargs=True))
        module(**arguments)
    return [tensor.numpy() for tensor in seen]


NETWORKS: dict[str, Callable[[], tuple[Any, Arguments]]] = {
    "minilm": lambda: text(transformers.AutoModel, "sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False),
    "resnet18": resnet18,
    "distilgpt2": lambda: text(transformers.AutoModelForCausalLM, "distilbert/distilgpt2"),
    "dinov2": lambda: (Vision(load(transformers.AutoModel, "facebook/dinov2-small")), image(112)),
    "t5-encoder": lambda: text(transformers.T5EncoderModel, "google-t5/t5-small"),
    "whisper-encoder": whisper_encoder,
    "whole-whisper-encoder": whole_whisper_encoder,
}
