#!/usr/bin/env bash
# Builds the C++ tests with Clang and runs them under AddressSanitizer and UndefinedBehaviorSanitizer, then runs those
# that start threads under GCC's ThreadSanitizer.
set -euo pipefail
cd "$(dirname "$0")/.."

export LSAN_OPTIONS="suppressions=$PWD/tests/support/leaks.txt:print_suppressions=0"
CXX="$(command -v clang++-19 || echo clang++)" cmake --preset asan --log-level=WARNING -DONNXPROBE_JOIN_TESTS=ON >/dev/null
cmake --build build/asan --parallel "${JOBS:-2}" --target onnxprobe_tool test_suites test_kernels_native
ctest --test-dir build/asan --parallel "${JOBS:-2}" --output-on-failure --no-tests=error --label-regex 'suite|native'

cmake --preset tsan --log-level=WARNING >/dev/null
cmake --build build/tsan --parallel "${JOBS:-2}" --target test_threads
# GCC 12's ThreadSanitizer cannot cope with the address randomisation of recent kernels.
setarch --addr-no-randomize build/tsan/tests/test_threads --test-case='*thread*,*queue*,*under any load*'
