#!/usr/bin/env bash
# Tests the adapters against the real libraries: OpenVINO and PyTorch from Python's environment, and OpenCV, xtensor and
# Catch2 from the system.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

python="$(scripts/python-env.sh)"
site_packages="$(python_packages)"
cmake --preset native --log-level=WARNING -DOpenVINO_DIR="$site_packages/openvino/cmake" -DONNXPROBE_TEST_ADAPTERS=ON \
  -DONNXPROBE_TORCH_PREFIX="${python%/bin/python}" >/dev/null
programs=(test_adapters test_types test_torch test_catch2)
cmake --build build --parallel "${JOBS:-2}" --target "${programs[@]}"
for program in "${programs[@]}"; do "build/tests/$program"; done

failures="$(build/tests/test_catch2 '[failing]' || true)"
line="$(grep -n -m 1 'op::list(1.0, 3.0)' tests/adapters/catch2_test.cpp | cut -d: -f1)"
for wanted in "catch2_test.cpp:$line: FAILED" 'DIFFERENT: 1 of 2 leaves' 'missing.onnx' 'assertions: 3 | 3 failed'; do
  [[ $failures == *"$wanted"* ]] && continue
  printf '%s\n' "$failures" "Catch2 should have printed: $wanted" >&2
  exit 1
done
