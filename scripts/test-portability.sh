#!/usr/bin/env bash
# Runs the kernels' tests on aarch64 under qemu, and the C++ tests on conda-forge's onnx, protobuf and Eigen.
# Arguments choose among: aarch64 conda.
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

legs=("$@")
((${#legs[@]} > 0)) || legs=(aarch64 conda)
for leg in "${legs[@]}"; do
  echo "Portability: $leg"
  "test_$leg"
done
