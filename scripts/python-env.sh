#!/usr/bin/env bash
# Makes the environment of the Python tests and benchmarks, unless it is up to date, and prints its interpreter.
# It lives in $ONNXPROBE_DEPS/python (default: ~/.cache/onnxprobe/python) and needs micromamba, mamba or conda.
set -euo pipefail

requirements="$(dirname "${BASH_SOURCE[0]}")/requirements.txt"
prefix="${ONNXPROBE_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/onnxprobe}/python"
python="$prefix/bin/python"
torch_version="$(sed -n 's/^torch==//p' "$requirements")"

conda_client() {
  local client
  for client in micromamba mamba conda; do
    command -v "$client" && return
  done
  echo "python-env.sh: install micromamba, mamba or conda: CPU PyTorch comes from conda-forge" >&2
  return 1
}

has_torch() { compgen -G "$prefix/conda-meta/pytorch-cpu-$torch_version.json" >/dev/null; }

if ! cmp -s "$requirements" "$prefix/requirements.txt"; then
  if ! has_torch; then
    client="$(conda_client)"
    rm -rf "$prefix"
    "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      python=3.12 pip "pytorch-cpu=$torch_version" >&2
  fi
  "$python" -m pip install --quiet --root-user-action=ignore --requirement "$requirements" >&2
  "$python" -m pip install --quiet --root-user-action=ignore --no-deps "$(sed -n 's/^# \(openvino==\)/\1/p' "$requirements")" >&2
  cp "$requirements" "$prefix/requirements.txt" # last, so that an interrupted run is taken up again
fi
echo "$python"
