"""Runs the commands of docs/tutorial.md, as written, on tiny models with random weights."""

import os
import re
import runpy
import shlex
import subprocess
import sys
import wave
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer, LlamaConfig, LlamaForCausalLM

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = ROOT / "examples" / "tutorial"
PAGE = (ROOT / "docs" / "tutorial.md").read_text()
# The lines of output that depend on neither the weights nor the sizes of the layers.
FIXED = re.compile(r"MATCH|DIFFERENT|PASSED|\d free symbols|  s\d  |  \w+ +int64\[s|  image |  cause ")
VERDICT = re.compile(r"^(MATCH|DIFFERENT|PASSED|FAILED|REPAIRED)", re.MULTILINE)


def without_particulars(text):
    """Without the names that count a model's layers, and the warnings that only trained weights earn."""
    return re.sub(r"'node_\w+' -> \w+|; \d+ warnings?", "", text)


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def steps(pattern):
    """The commands that hold the pattern, each with the lines that the page shows under it."""
    sessions = [step.splitlines() for step in re.split(r"^\$ ", "".join(blocks("console")), flags=re.MULTILINE)[1:]]
    return [(shlex.split(command), shown) for command, *shown in sessions if re.search(pattern, command)]


def save_letters(folder):
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {letter: i for i, letter in enumerate(letters)}
    GPT2Tokenizer(vocab=vocabulary, merges=[], pad_token=letters[0]).save_pretrained(folder)


def tiny_llama(folder):
    sizes = {"num_hidden_layers": 1, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=256, **sizes)).save_pretrained(folder)
    save_letters(folder)


def tiny_gpt2(folder):
    sizes = {"n_layer": 1, "n_embd": 32, "n_head": 2, "n_positions": 16, "vocab_size": 256}
    model = GPT2LMHeadModel(GPT2Config(initializer_range=0.4, bos_token_id=0, eos_token_id=0, **sizes))
    # One outlier, in a unit that nothing reads, makes int8 miss the page's gate as trained weights do.
    model.transformer.h[0].mlp.c_fc.weight.data[0, 0] = 40
    model.transformer.h[0].mlp.c_proj.weight.data[0] = 0
    model.save_pretrained(folder)
    save_letters(folder)


def tiny_resnet(folder):
    model = runpy.run_path(str(SCRIPTS / "resnet18.py"))["ResNet18"](width=4)
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
    torch.nn.init.normal_(model.fc.weight, std=1.0)
    folder.mkdir(parents=True)
    save_file(model.state_dict(), folder / "model.safetensors")


def tiny_detr(folder):
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
    config = transformers.DetrConfig(backbone_config=backbone, num_queries=4, num_labels=2, **sizes)
    model = transformers.DetrForObjectDetection(config)
    model.class_labels_classifier.bias.data[1] = 3  # so that it finds something
    model.save_pretrained(folder)
    photos = folder.parents[1] / "photos"
    photos.mkdir()
    for seed in range(5):
        cv2.imwrite(str(photos / f"{seed}.png"), np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8))


def pretrained_whisper(folder):
    """A tiny one would need Whisper's whole tokenizer and its settings for generation."""
    if not os.environ.get("ONNXPROBE_TEST_PRETRAINED"):
        pytest.skip("it downloads Whisper-tiny and optimum: ./dev test --all runs it")
    overlay = subprocess.check_output([ROOT / "scripts" / "python-overlay.sh", "optimum"], text=True).strip()
    (export,) = re.findall(r"^python (-m optimum.*)$", PAGE, re.MULTILINE)
    environment = {**os.environ, "PYTHONPATH": overlay}
    subprocess.run([sys.executable, *export.split()], cwd=folder.parents[1], env=environment, check=True)
    with wave.open(str(folder.parents[1] / "speech.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((8000 * np.sin(np.arange(16000) / 8)).astype(np.int16).tobytes())


MODELS = {
    "SmolLM2|llama": ("HuggingFaceTB/SmolLM2-135M-Instruct", tiny_llama, ["MATCH", "DIFFERENT", "DIFFERENT", "MATCH"]),
    "whisper": ("openai/whisper-tiny", pretrained_whisper, ["MATCH"]),
    "detr": ("facebook/detr-resnet-50", tiny_detr, ["MATCH"]),
    "gpt2": ("distilbert/distilgpt2", tiny_gpt2, ["MATCH", "MATCH", "FAILED", "REPAIRED", "DIFFERENT", "DIFFERENT"]),
    "resnet[/.1]": ("timm/resnet18.a1_in1k", tiny_resnet, ["MATCH", "DIFFERENT", "REPAIRED"]),
}


@pytest.mark.parametrize("model", MODELS)
def test_the_commands_give_the_verdicts_that_the_page_shows(tool, root, tmp_path, monkeypatch, capsys, model):
    name, make, expected = MODELS[model]
    torch.manual_seed(0)
    make(tmp_path / name)  # a folder of the model's name comes before the hub
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.setenv("ONNXPROBE_TOOL", str(tool.path))
    monkeypatch.setenv("PYTHONPATH", str(root / "python"))
    verdicts = []
    for (program, *arguments), shown in steps(model):
        if program == "python":  # in this process, which imports PyTorch once
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(str(SCRIPTS / arguments[0]), run_name="__main__")
            verdicts += VERDICT.findall(capsys.readouterr().out)
        elif ">" in arguments:
            Path(arguments[-1]).write_text(tool(*arguments[:-2]).stdout)
        else:
            fails = any(line.startswith(("DIFFERENT", "FAILED")) for line in shown)
            printed = tool(*arguments, status=int(fails)).stdout
            for line in filter(FIXED.match, shown):
                assert without_particulars(line) in without_particulars(printed).splitlines(), printed
            verdicts += VERDICT.findall(printed)
    assert verdicts == expected


def test_every_command_belongs_to_one_of_the_models():
    assert sum(len(steps(model)) for model in MODELS) == PAGE.count("\n$ ")


def test_the_python_on_the_page_comes_from_the_scripts():
    def unindented(text):
        return re.sub(r"^ +", "", text, flags=re.MULTILINE)

    sources = unindented("".join(script.read_text() for script in SCRIPTS.glob("*.py")))
    assert blocks("python")
    for block in blocks("python"):
        assert unindented(block) in sources


def test_the_python_in_the_readme_comes_from_its_example():
    (block,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)
    assert block in (ROOT / "examples" / "verify.py").read_text()
