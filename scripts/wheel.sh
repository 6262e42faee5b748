#!/usr/bin/env bash
# Builds dist/*.whl with scikit-build-core, and has auditwheel put the libraries that the tool links into it.
set -euo pipefail
cd "$(dirname "$0")/.."

tools="${ONNXPROBE_DEPS:?run ./dev wheel}/python-wheel"
packages=(scikit-build-core==0.11.6 auditwheel==6.4.2 patchelf==0.17.2.4)
if [[ ! -f $tools/packages.txt || $(<"$tools/packages.txt") != "${packages[*]}" ]]; then
  python3 -m venv --clear "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
  echo "${packages[*]}" >"$tools/packages.txt"
fi

rm -rf build/wheel/unrepaired dist
export PATH="$tools/bin:$PATH" CMAKE_BUILD_PARALLEL_LEVEL="${JOBS:-2}"
pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps --wheel-dir build/wheel/unrepaired \
  --config-settings build-dir=build/wheel .
auditwheel repair --wheel-dir dist build/wheel/unrepaired/*.whl 2>build/wheel/repair.log || { cat build/wheel/repair.log >&2 && exit 1; }
ls dist/*.whl
