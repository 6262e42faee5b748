#!/usr/bin/env bash
# A -wrapper for MinGW's GCC, which has Clang assemble its output. An unoptimised file has three sections for each inline
# function. GNU as 2.40 takes minutes over them, and fails if their names exceed 10 MB.
set -euo pipefail
[[ $1 == *-as ]] || exec "$@"
# The last arguments are -o OBJECT SOURCE. Clang refuses a repeated .linkonce, and GCC's notes.
awk '/^\t\.section\t/ { section = $2 }
     /^\t\.linkonce/ && seen[section]++ { next }
     !/^(\/(NO_)?APP|\t\.ident)/' "${@: -1}" | clang-19 --target=x86_64-w64-mingw32 -c -x assembler - -o "${@: -2:1}"
