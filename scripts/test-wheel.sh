#!/usr/bin/env bash
# Builds the wheel, and uses it in fresh environments outside the checkout: without PyTorch, and then with it.
# Then it installs the last commit from its git URL, which builds the tool again.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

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
tool="$prefix/bin/onnxprobe"
cp -r "$checkout/examples/data/tiny-llm" calls

# same WHAT EXPECTED ACTUAL
same() {
  [[ $2 == "$3" ]] || { printf '%s should be: %s\nbut are: %s\n' "$@" >&2 && return 1; }
}

# works ENVIRONMENT: the command and the module, with nothing else in the environment.
works() {
  env -i "$1/bin/onnxprobe" check calls/model.onnx calls --auto | grep '^MATCH'
  env -i "$1/bin/onnxprobe" compare calls/call0.outputs.onnx calls/call0.outputs.onnx >/dev/null
  env -i "$1/bin/python" -c 'import numpy, onnxprobe
assert onnxprobe.locate("calls/model.onnx", "calls/faulty.onnx", inputs="calls", auto=True).proven
numpy.savez_compressed("deflated.npz", x=numpy.arange(99.0))
assert onnxprobe.compare("deflated.npz", {"x": numpy.arange(99.0)})
assert not onnxprobe.compare("deflated.npz", {"x": -numpy.arange(99.0)})'
}
works bare

# The tool is the only binary, and takes nothing but glibc from the system.
"$python" -m zipfile --extract "$checkout"/dist/*.whl unpacked
same "The binaries" unpacked/onnxprobe/_prefix/bin/onnxprobe "$(grep -rlaP '^\x7fELF' unpacked)"
same "The needs beyond glibc" "" "$(readelf --dynamic "$tool" | grep -E 'NEEDED|PATH' | grep -vE '\[(ld-linux|lib(c|m|dl|rt|pthread)\.so)')"
if grep -qF -e "$checkout" -e "$ONNXPROBE_DEPS" "$tool"; then echo "The tool knows where it was built." >&2 && exit 1; fi

# The linker's map names the archives that went into the tool. Eigen, CLI11 and nlohmann-json are only headers.
same "The archives" "libc_nonshared libgcc libgcc_eh libonnx_proto libonnxprobe libonnxprobe_arguments libprotobuf libstdc++ libz libzip" \
  "$(grep -oP '^\S*?\K[^/ ]+(?=\.a\()' "$checkout/build/wheel/onnxprobe.map" | LC_ALL=C sort -u | xargs)"
licenses=(unpacked/*.dist-info/licenses)
same "The licences" "LICENSE cli11 eigen gcc-runtime libzip nlohmann_json onnx protobuf zlib" \
  "$(find "${licenses[0]}" -type f -size +500c -printf '%P\n' | cut -d/ -f1 | LC_ALL=C sort -u | xargs)"

# It runs on glibc 2.28 itself, as the compiler's sysroot has it.
[[ $(echo "$checkout"/dist/*.whl) == *-py3-none-manylinux_2_28_*.whl ]]
glibc="$(echo "$ONNXPROBE_DEPS"/wheel-compiler/*/sysroot/lib64)"
"$ONNXPROBE_DEPS/python-wheel/bin/patchelf" --set-interpreter "$glibc/ld-2.28.so" "$tool"
"$ONNXPROBE_DEPS/python-wheel/bin/patchelf" --force-rpath --set-rpath "$glibc" "$tool"
same "The libraries from elsewhere" "" "$(LD_TRACE_LOADED_OBJECTS=1 "$tool" | grep -vE "vdso|$glibc")"
works bare

"$python" -m venv --system-site-packages full
full/bin/pip install --quiet --disable-pip-version-check --no-deps "$checkout"/dist/*.whl
cp "$checkout/examples/verify.py" .
full/bin/python verify.py >log 2>&1 || { cat log >&2 && exit 1; }
full/bin/onnxprobe eval --exporter export-nostrict --case AtenRollRelu >/dev/null

# From source, every package that is missing is named at once.
if bare/bin/pip install --force-reinstall --no-deps "git+file://$checkout" --config-settings cmake.define.CMAKE_FIND_ROOT_PATH=/nowhere \
  --config-settings=cmake.define.CMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,INCLUDE}=ONLY >log 2>&1; then exit 1; fi
grep -q 'apt install libcli11-dev libeigen3-dev libprotobuf-dev libonnx-dev nlohmann-json3-dev libzip-dev' log

# With the system's packages it builds. Optimising would only take longer.
CMAKE_BUILD_PARALLEL_LEVEL="$JOBS" bare/bin/pip install --force-reinstall --no-deps "git+file://$checkout" \
  --config-settings cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 >log 2>&1 || { cat log >&2 && exit 1; }
grep -q libonnx <(ldd "$tool")
works bare
echo "The wheel and the git URL work."
