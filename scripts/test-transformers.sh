#!/usr/bin/env bash
# Runs the recorder's tests of caches on the oldest transformers that is supported.
set -euo pipefail
cd "$(dirname "$0")/.."

python="$(scripts/python-env.sh)"
folder="${python%/python/bin/python}/transformers-oldest"
packages=(transformers==4.46.3 tokenizers==0.20.3 huggingface_hub==0.26.2 requests urllib3 charset_normalizer)
if [[ ! -f $folder/packages.txt || $(<"$folder/packages.txt") != "${packages[*]}" ]]; then
  rm -rf "$folder"
  "$python" -m pip install --quiet --root-user-action=ignore --no-deps --target "$folder" "${packages[@]}"
  echo "${packages[*]}" >"$folder/packages.txt"
fi
PYTHONPATH="$folder" "$python" -m pytest -q tests/python/test_caches.py
