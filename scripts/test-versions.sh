#!/usr/bin/env bash
# test-versions.sh oldest|newest: runs the Python tests that depend on the versions in scripts/overlays.
set -euo pipefail
cd "$(dirname "$0")/.."

tests=(caches)
[[ $1 == newest ]] && tests+=(engines feeding operators record save_load)
tests=("${tests[@]/#/tests/python/test_}")
packages="$(scripts/python-overlay.sh "$1")"
# Without the variable, transformers wants to fetch kernels from its hub.
USE_HUB_KERNELS=0 PYTHONPATH="$packages" "$(scripts/python-env.sh)" -m pytest -q "${tests[@]/%/.py}"
