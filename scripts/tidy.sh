#!/usr/bin/env bash
# Runs clang-tidy on the translation units whose path matches a regular expression; by default, on all.
set -euo pipefail
cd "$(dirname "$0")/.."

# clang-tidy cannot read GCC's precompiled headers, so it gets a build folder of its own.
cmake --preset debug -B build/tidy -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DONNXPROBE_JOIN_TESTS=ON >/dev/null
sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/tidy/compile_commands.json | sort -u | grep -E "${1:-.}" |
  xargs -d '\n' -n 1 -P "${JOBS:-1}" "$(command -v clang-tidy-19 || echo clang-tidy)" -p build/tidy --quiet --config-file=.clang-tidy \
    --extra-arg=-fno-caret-diagnostics
