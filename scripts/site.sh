#!/usr/bin/env bash
# Builds the manual as a site with search, in build/site. It needs no C++ build, and any warning fails it.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

tools="$ONNXPROBE_DEPS/python-site"
packages=(mkdocs==1.6.1 mkdocs-material==9.8.3 markdown==3.11.5 pymdown-extensions==14.1)
if [[ ! -f $tools/packages.txt || $(<"$tools/packages.txt") != "${packages[*]}" ]]; then
  python3 -m venv --clear "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
  echo "${packages[*]}" >"$tools/packages.txt"
fi

# The theme would print a notice of its end of life, which says nothing of this site.
NO_MKDOCS_2_WARNING=1 "$tools/bin/python" -B -m mkdocs build --strict
echo "To read it with search: python3 -m http.server --bind 127.0.0.1 --directory build/site"
