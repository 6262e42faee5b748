"""Where downloads and exports are kept."""

import os
import subprocess
from pathlib import Path


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "onnxprobe"
    return Path(os.environ.get("ONNXPROBE_DEPS", default)) / "models"


def download(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, file, cache_dir=cache_folder() / "hub"))


def overlay(name: str) -> str:
    """The folder with the packages of scripts/overlays/NAME.txt, for PYTHONPATH."""
    script = Path(__file__).resolve().parents[2] / "scripts" / "python-overlay.sh"
    return subprocess.check_output([script, name], text=True).strip()
