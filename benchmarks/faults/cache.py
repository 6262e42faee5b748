"""Where downloads and exports are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "onnxprobe"
    return Path(os.environ.get("ONNXPROBE_DEPS", default)) / "models"


def download(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, file, cache_dir=cache_folder() / "hub"))
