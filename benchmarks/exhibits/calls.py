"""Writes the calls that a model is checked against. Heavy packages are imported by the makers that need them."""

from pathlib import Path
from typing import Any

import numpy as np

from faults import bare
from faults.cache import cache_folder

SENTENCES = ["The export runs, but its answers are slightly wrong on every input.", "Which node is to blame?"]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def pretrained(kind: str, repository: str | Path, **options: Any) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(repository, cache_dir=cache_folder() / "hub", **options)


def encoded(repository: str) -> dict[str, Any]:
    """Two sentences, the shorter one padded."""
    return dict(pretrained("AutoTokenizer", repository)(SENTENCES, padding=True, return_tensors="pt"))


def sound(samples: int) -> Any:
    """A rising tone in noise."""
    seconds = np.arange(samples) / 16000
    noise = np.random.default_rng(0).normal(0, 0.02, samples)
    return (0.3 * np.sin(2 * np.pi * 200 * seconds * (1 + seconds)) + noise).astype(np.float32)[None]


def record(folder: Path, module: Any, arguments: dict[str, Any], steps: int = 0) -> None:
    """One call of the module, or the calls of `generate()` for so many steps."""
    import torch

    import onnxprobe

    with torch.no_grad(), onnxprobe.record(module.eval(), folder / "calls"):
        if steps:
            module.generate(**arguments, max_new_tokens=steps, do_sample=False)
        else:
            module(**arguments)


def write(folder: Path, number: int, feeds: bare.Tensors, outputs: bare.Tensors) -> None:
    (folder / "calls").mkdir(exist_ok=True)
    np.savez(folder / "calls" / f"call{number}.inputs.npz", allow_pickle=False, **feeds)
    np.savez(folder / "calls" / f"call{number}.outputs.npz", allow_pickle=False, **outputs)


def write_own_run(folder: Path, feeds: dict[str, Any]) -> None:
    """For a model that has no source but its file, such as a quantised one, which rightly differs from its original."""
    arrays = {name: np.asarray(value) for name, value in feeds.items()}
    session = bare.session(folder / "model.onnx")
    names = [output.name for output in session.get_outputs()]
    write(folder, 0, arrays, dict(zip(names, session.run(names, arrays), strict=True)))
