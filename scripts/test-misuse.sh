#!/usr/bin/env bash
# Compiles each file of tests/misuse with GCC and Clang. It must give one short error, which says what its first line does.
set -euo pipefail
cd "$(dirname "$0")/.."

most_lines=30
read -ra eigen <<<"$(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')"
for file in tests/misuse/*.cpp; do
  advice="$(sed -n 's|^// Says: ||p' "$file")"
  read -ra flags <<<"$(sed -n 's|^// With: ||p' "$file")"
  for compiler in g++ "$(command -v clang++-19 || echo clang++)"; do
    said="$("$compiler" -std=c++20 "${flags[@]}" -fsyntax-only -Iinclude "${eigen[@]}" "$file" 2>&1 || true)"
    if [[ $(grep -c 'error:' <<<"$said") != 1 || $said != *"$advice"* ]] || (($(wc -l <<<"$said") > most_lines)); then
      printf '%s\n' "$said" "$file: $compiler should give one error of at most $most_lines lines, with: $advice" >&2
      exit 1
    fi
  done
done
echo "Each misuse gives one error that says what to do."
