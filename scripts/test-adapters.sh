#!/usr/bin/env bash
# Tests the adapters against the real libraries: OpenVINO from its wheel, and OpenCV from the system.
set -euo pipefail
cd "$(dirname "$0")/.."

packages="$("$(scripts/python-env.sh)" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
cmake --preset native --log-level=WARNING -DOpenVINO_DIR="$packages/openvino/cmake" -DONNXPROBE_TEST_ADAPTERS=ON >/dev/null
cmake --build build --parallel "${JOBS:-2}" --target test_adapters
build/tests/test_adapters
