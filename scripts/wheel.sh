#!/usr/bin/env bash
# Builds dist/*.whl for any Linux with glibc 2.28 or later. The compiler and that glibc come from conda-forge. The tool
# links every other library statically, as cmake/wheel.cmake says.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

glibc=2.28
machine="$(uname -m)"
tools="$ONNXPROBE_DEPS/python-wheel"
compiler="$ONNXPROBE_DEPS/wheel-compiler"
onnx="$ONNXPROBE_DEPS/onnx-source"
licenses="$PWD/build/wheel/licenses"

need_python_tools() {
  local packages=(scikit-build-core==0.11.6 auditwheel==6.4.2 patchelf==0.17.2.4) source
  source="$(grep '^onnx==' scripts/requirements.txt)"
  [[ -f $tools/packages.txt && $(<"$tools/packages.txt") == "${packages[*]} $source" ]] && return
  python3 -m venv --clear "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
  # Python's package holds the source of onnx's messages and of its parser.
  "$tools/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile --upgrade --target "$onnx" "$source"
  echo "${packages[*]} $source" >"$tools/packages.txt"
}

need_compiler() {
  local platform="linux-${machine/x86_64/64}" libraries=(cli11=2.7.2 eigen=3.4.0 nlohmann_json=3.12.0 zlib=1.3.2) name unpacked
  conda_environment wheel-compiler "gxx_impl_$platform=12" "sysroot_$platform=$glibc" "${libraries[@]}"
  # conda leaves licences in its cache, which may be emptied at any time.
  for name in "${libraries[@]}"; do
    [[ -d $compiler/licenses/$name ]] && continue
    unpacked="$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$compiler/conda-meta/${name/=/-}"-*.json)"
    mkdir -p "$compiler/licenses"
    cp -r "$unpacked/info/licenses" "$compiler/licenses/$name"
  done
}

# add_license LIBRARY FILE...
add_license() {
  install -D --mode 644 --target-directory "$licenses/$1" "${@:2}"
}

gather_licenses() {
  local folder name
  rm -rf "$licenses"
  for folder in "$compiler"/licenses/*; do
    name="${folder##*/}"
    add_license "${name%=*}" "$folder"/*
  done
  add_license gcc-runtime "$compiler/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION" /usr/share/common-licenses/GPL-3
  add_license libzip "$ONNXPROBE_DEPS/libzip-source/LICENSE"
  add_license onnx "$onnx"/onnx-*.dist-info/licenses/*
  add_license protobuf "$ONNXPROBE_DEPS/protobuf-source/LICENSE"
}

if ! command -v apt-get >/dev/null || ! conda_client >/dev/null; then
  echo "The portable wheel needs apt, and micromamba, mamba or conda. For this system alone, run: pip install ." >&2
  exit 1
fi
# protoc must have the version of protobuf's source.
apt_install protobuf-compiler
need_source protobuf
need_source libzip
need_python_tools
need_compiler
gather_licenses

rm -rf build/wheel/untagged dist
export PATH="$tools/bin:$PATH" CMAKE_BUILD_PARALLEL_LEVEL="$JOBS"
export CC="$compiler/bin/$machine-conda-linux-gnu-gcc" CXX="$compiler/bin/$machine-conda-linux-gnu-g++"
definitions=(CMAKE_PROJECT_onnxprobe_INCLUDE="$PWD/cmake/wheel.cmake" WHEEL_COMPILER="$compiler"
  WHEEL_SOURCES="$ONNXPROBE_DEPS" WHEEL_LICENSES="$licenses")
pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps --wheel-dir build/wheel/untagged \
  --config-settings build-dir=build/wheel "${definitions[@]/#/--config-settings=cmake.define.}" .
# auditwheel gives the tag only if the tool's symbols allow it.
auditwheel repair --plat "manylinux_${glibc/./_}_$machine" --only-plat --wheel-dir dist build/wheel/untagged/*.whl \
  2>build/wheel/repair.log || { cat build/wheel/repair.log >&2 && exit 1; }
ls dist/*.whl
