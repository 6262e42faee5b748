"""Models as their makers publish them."""

import shutil
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from faults.cache import download

from .calls import MINILM, encoded, sound, write, write_own_run
from .exported import record_minilm


def packaged(package: str, file: str) -> str:
    return str(distribution(package).locate_file(file))


def minilm(folder: Path, is_quantised: bool) -> None:
    file = "onnx/model_quantized.onnx" if is_quantised else "onnx/model.onnx"
    shutil.copy(download("Xenova/all-MiniLM-L6-v2", file), folder / "model.onnx")
    if is_quantised:
        write_own_run(folder, encoded(MINILM))
    else:
        record_minilm(folder)


def silero_vad(folder: Path) -> None:
    """The TorchScript model keeps inside itself what the ONNX model takes: 64 earlier samples, and a state."""
    import torch

    shutil.copy(packaged("silero-vad", "silero_vad/data/silero_vad.onnx"), folder / "model.onnx")
    model = torch.jit.load(packaged("silero-vad", "silero_vad/data/silero_vad.jit"))
    samples = np.pad(sound(3 * 512), ((0, 0), (64, 0)))
    state = np.zeros((2, 1, 128), np.float32)
    for number in range(3):
        window = samples[:, 512 * number : 512 * number + 576]
        feeds = {"input": window, "state": state, "sr": np.array(16000)}
        with torch.no_grad():
            speech = model(torch.from_numpy(window[:, 64:]), 16000).numpy()
        state = model._state.numpy()
        write(folder, number, feeds, {"output": speech, "stateN": state})


def magika(folder: Path) -> None:
    """It reads the first and the last 1,024 bytes of a file."""
    shutil.copy(packaged("magika", "magika/models/standard_v3_3/model.onnx"), folder / "model.onnx")
    text = Path(packaged("magika", "magika/magika.py")).read_bytes()
    write_own_run(folder, {"bytes": np.frombuffer(text[:1024] + text[-1024:], np.uint8).astype(np.int32)[None]})


def piper(folder: Path) -> None:
    """The scales are those of its noise, its speed and the noise of its durations. Without noise it is repeatable."""
    voice = download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    shutil.copy(voice, folder / "model.onnx")
    phonemes = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    scales = np.array([0, 1, 0], np.float32)
    write_own_run(folder, {"input": phonemes, "input_lengths": np.array([phonemes.size]), "scales": scales})
