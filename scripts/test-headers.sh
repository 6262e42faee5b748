#!/usr/bin/env bash
# Compiles each header alone, with no -D and with every warning.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

export work="$PWD/build/headers"
flags="-std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -Iinclude $(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')"
flags+=" -isystem ${onnxruntime_ROOT:-/usr}/include/onnxruntime/core/session -isystem ${onnxruntime_ROOT:-/usr}/include/onnxruntime"
export flags

# To save time, a header starts from the largest of these precompiled sets that it would include anyway.
mkdir -p "$work"
printf '#include <Eigen/Core>\n' >"$work/eigen.hpp"
printf '#include <Eigen/Core>\n#include <onnxprobe/store/onnx.hpp>\n' >"$work/onnx.hpp"

# shellcheck disable=SC2086 # the flags are a list of words
check_header() {
  local included start=()
  included="$(g++ $flags -M -x c++ "$1")"
  if [[ $included == *Eigen/Core* ]]; then
    start=(-include "$work/eigen.hpp")
    [[ $included == *store/onnx.hpp* ]] && start=(-include "$work/onnx.hpp")
  fi
  echo "#include <${1#include/}>" | g++ $flags "${start[@]}" -fsyntax-only -x c++ -
}
export -f check_header

for set in eigen onnx; do
  # shellcheck disable=SC2086
  g++ $flags -x c++-header "$work/$set.hpp" -o "$work/$set.hpp.gch"
done
# shellcheck disable=SC2016 # the inner shell expands it
find include -name '*.hpp' | sort | xargs -n 1 -P "$JOBS" bash -ec 'check_header "$1"' _
echo "Every header compiles alone."
