#!/usr/bin/env bash
# Compiles each file of tests/misuse, or those that are named, with GCC and Clang. Each line "// Says: ADVICE" stands for
# one misuse, which must give one short error with that advice.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

most_lines=30
read -ra eigen <<<"$(eigen_flags)"
(($# > 0)) || set -- tests/misuse/*.cpp

# Prints the lines from error number $1 up to the next error. What comes before the first belongs to the first.
error_number() {
  awk -v wanted="$1" '/error:/ { ++seen } seen == wanted || (wanted == 1 && seen == 0)'
}

for file in "$@"; do
  mapfile -t advices < <(sed -n 's|^ *// Says: ||p' "$file")
  read -ra flags <<<"$(sed -n 's|^// With: ||p' "$file")"
  for compiler in g++ "$(command -v clang++-19 || echo clang++)"; do
    said="$("$compiler" -std=c++20 "${flags[@]}" -fsyntax-only -Iinclude "${eigen[@]}" "$file" 2>&1 || true)"
    if (($(grep -c 'error:' <<<"$said") != ${#advices[@]})); then
      printf '%s\n' "$said" "$file: $compiler should give ${#advices[@]} error(s)" >&2
      exit 1
    fi
    for index in "${!advices[@]}"; do
      error="$(error_number $((index + 1)) <<<"$said")"
      if (($(wc -l <<<"$error") > most_lines)); then
        printf '%s\n' "$error" "$file: $compiler should give an error of at most $most_lines lines" >&2
        exit 1
      fi
      advice="${advices[index]}"
      if (($(grep -cF "$advice" <<<"$said") < $(printf '%s\n' "${advices[@]}" | grep -cF "$advice"))); then
        printf '%s\n' "$said" "$file: $compiler should say more often: $advice" >&2
        exit 1
      fi
    done
  done
done
echo "Each misuse gives one error that says what to do."
