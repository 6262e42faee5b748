#!/usr/bin/env bash
# Builds the wheel, and uses it in fresh environments outside the checkout: without PyTorch, and then with it.
set -euo pipefail
cd "$(dirname "$0")/.."

checkout="$PWD"
python="$(scripts/python-env.sh)"
scripts/wheel.sh
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH ONNXPROBE_TOOL ONNXPROBE_PYTHON

"$python" -m venv bare
mapfile -t pinned < <(grep -E '^(onnx|onnxruntime)==' "$checkout/scripts/requirements.txt")
bare/bin/pip install --quiet --disable-pip-version-check "$checkout"/dist/*.whl "${pinned[@]}"
prefix="$(dirname "$(bare/bin/python -c 'import onnxprobe; print(onnxprobe.get_include())')")"
test -f "$prefix/include/onnxprobe/onnxprobe.hpp"
# Only what every Linux has may come from the system.
if ldd "$prefix/bin/onnxprobe" | grep -vE "$work|vdso|ld-linux|lib(c|m|z|gcc_s|stdc\+\+)\.so"; then exit 1; fi
if grep -qF "$checkout" "$prefix/bin/onnxprobe"; then echo "The tool knows where it was built." >&2 && exit 1; fi
cp -r "$checkout/examples/data/tiny-llm" calls
env -i bare/bin/onnxprobe check calls/model.onnx calls --auto | grep '^MATCH'
bare/bin/python -c 'import onnxprobe
assert onnxprobe.locate("calls/model.onnx", "calls/faulty.onnx", inputs="calls", auto=True).proven'

"$python" -m venv --system-site-packages full
full/bin/pip install --quiet --disable-pip-version-check --no-deps "$checkout"/dist/*.whl
cp "$checkout/examples/verify.py" .
full/bin/python verify.py >log 2>&1 || { cat log >&2 && exit 1; }
full/bin/onnxprobe eval --exporter export-nostrict --case AtenRollRelu >/dev/null

# From source, every package that is missing is named at once.
if bare/bin/pip install --force-reinstall --no-deps "git+file://$checkout" --config-settings cmake.define.CMAKE_FIND_ROOT_PATH=/nowhere \
  --config-settings=cmake.define.CMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,INCLUDE}=ONLY >log 2>&1; then exit 1; fi
grep -q 'apt install libcli11-dev libeigen3-dev libprotobuf-dev libonnx-dev nlohmann-json3-dev libzip-dev' log
echo "The wheel works."
