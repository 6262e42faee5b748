#!/usr/bin/env bash
# confined.sh OBJDUMP FILE...: in each file, only the kernels for AVX2 may have instructions that an old processor lacks.
# Their names are their own, so the linker cannot give them to other code.
set -euo pipefail

for file in "${@:2}"; do
  "$1" -d --no-show-raw-insn "$file" | awk -v file="$file" '
    /^[0-9a-f]+ <.*>:$/ { name = $2 }
    $2 ~ /^(v[a-z0-9_]+|(andn|bextr|bls[a-z]+|bzhi|mulx|pdep|pext|popcnt|rorx|s[ah][lr]x)[lq]?)$/ {
      if (name ~ /isa_added_avx2/) ++confined
      # These two run only if has_f16c() says so.
      else if (name !~ /widen_float16_in_hardware|measure_with_avx/ && !strays[name]++) { print file, name, $2; failed = 1 }
    }
    END {
      if (!confined) print file, "has no kernels for AVX2"
      exit failed || !confined
    }'
done
