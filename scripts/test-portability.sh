#!/usr/bin/env bash
# Runs the kernels' tests on aarch64 under qemu, and the C++ tests on conda-forge's onnx, protobuf and Eigen.
# It also runs a small program on the oldest and the newest ONNX Runtime.
# Arguments choose among: aarch64 conda runtimes.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

test_aarch64() {
  local eigen
  read -ra eigen <<<"$(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')"
  # Only doctest's folder is lent, as the rest of /usr/include is this machine's.
  mkdir -p build/aarch64/include
  ln -sfn /usr/include/doctest build/aarch64/include/doctest
  aarch64-linux-gnu-g++ -std=c++20 -O2 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -static -Iinclude -Itests \
    -isystem build/aarch64/include "${eigen[@]}" tests/kernels/properties_test.cpp tests/support/main.cpp -o build/aarch64/kernels
  qemu-aarch64 build/aarch64/kernels
}

test_conda() {
  local prefix="$ONNXPROBE_DEPS/stack"
  conda_environment stack libonnx=1.22 eigen=5 libprotobuf=7
  cmake --preset debug -B build/conda --log-level=WARNING -DONNXPROBE_JOIN_TESTS=ON -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_EXE_LINKER_FLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib" >/dev/null
  grep -q "^ONNX_DIR:PATH=$prefix/" build/conda/CMakeCache.txt
  grep -q "^Eigen3_DIR:PATH=$prefix/" build/conda/CMakeCache.txt
  cmake --build build/conda --parallel "$JOBS" --target onnxprobe_tool test_suites test_kernels_native test_kernels_scalar
  ctest --test-dir build/conda --parallel "$JOBS" --output-on-failure --no-tests=error --label-regex 'suite|native|scalar'
}

# on_runtime NAME OPTION...
on_runtime() {
  local build="$PWD/build/runtimes/$1"
  cmake -G Ninja -S tests/consumers/runtime -B "$build" --log-level=WARNING -DONNXPROBE_SOURCE="$PWD" "${@:2}" >/dev/null
  cmake --build "$build"
  (cd "$build" && ./app)
}

test_runtimes() {
  need_oldest_onnxruntime
  need_newest_onnxruntime
  unset onnxruntime_ROOT
  rm -rf build/runtimes
  # This one has no CMake package.
  on_runtime oldest -Donnxruntime_ROOT="$ONNXPROBE_DEPS/onnxruntime-oldest"

  # This one gets a package that names a missing lib64/, as in Microsoft's archives.
  local newest="$ONNXPROBE_DEPS/onnxruntime" archive="$PWD/build/runtimes/archive"
  mkdir -p "$archive/lib/cmake"
  ln -s "$newest"/lib/*.so* "$archive/lib"
  ln -s "$(dirname "$(find "$newest/include" -name onnxruntime_cxx_api.h)")" "$archive/include"
  cp -r "$newest/lib/cmake/onnxruntime" "$archive/lib/cmake"
  sed -i 's|{_IMPORT_PREFIX}/lib/|{_IMPORT_PREFIX}/lib64/|' "$archive"/lib/cmake/onnxruntime/*.cmake
  grep -rq lib64 "$archive/lib/cmake"
  on_runtime newest -Donnxruntime_DIR="$archive/lib/cmake/onnxruntime"
}

legs=("$@")
((${#legs[@]} > 0)) || legs=(aarch64 conda runtimes)
for leg in "${legs[@]}"; do
  echo "Portability: $leg"
  "test_$leg"
done
