#!/usr/bin/env bash
# Runs every linter on every file that Git tracks.
set -euo pipefail
cd "$(dirname "$0")/.."

# The linters for Python come from PyPI, with the two packages whose types the sources use.
linters="${ONNXPROBE_DEPS:?run ./dev lint}/python-linters"
packages=(ruff==0.15.0 mypy==1.19.1 numpy==2.2.6 "$(grep '^onnx==' scripts/requirements.txt)")
if [[ ! -f $linters/packages.txt || $(<"$linters/packages.txt") != "${packages[*]}" ]]; then
  python3 -m venv --clear "$linters"
  "$linters/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
  echo "${packages[*]}" >"$linters/packages.txt"
fi

git ls-files -z '*.hpp' '*.cpp' | xargs -0 "$(command -v clang-format-19 || echo clang-format)" --dry-run --Werror
git ls-files -z '*.sh' dev .ci/run | xargs -0 shellcheck --external-sources
"$linters/bin/ruff" check --quiet
"$linters/bin/ruff" format --quiet --check
git ls-files -z '*.py' ':!tests' | xargs -0 "$linters/bin/mypy" --no-error-summary
scripts/tidy.sh
echo "The linters found nothing."
