#!/usr/bin/env bash
# python-overlay.sh NAME: installs the packages of scripts/overlays/NAME.txt in a folder of their own, unless that is up
# to date, and prints it. On PYTHONPATH, they take the place of those in the environment of python-env.sh.
set -euo pipefail

scripts="$(dirname "${BASH_SOURCE[0]}")"
packages="$scripts/overlays/$1.txt"
python="$("$scripts/python-env.sh")"
folder="${python%/python/bin/python}/overlays/$1"
if ! cmp -s "$packages" "$folder/packages.txt"; then
  rm -rf "$folder"
  "$python" -m pip install --quiet --root-user-action=ignore --no-deps --target "$folder" --requirement "$packages" >&2
  cp "$packages" "$folder/packages.txt"
fi
echo "$folder"
