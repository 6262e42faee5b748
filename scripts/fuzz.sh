#!/usr/bin/env bash
# Fuzzes the file parsers under AddressSanitizer and UndefinedBehaviorSanitizer. Needs clang and its libFuzzer.
#
#   scripts/fuzz.sh                      a short run from a fixed seed and the files in tests/data
#   scripts/fuzz.sh SECONDS [FAMILY...]  that long for each of the families below; the corpus is kept
#
# An input that fails is written to build/fuzz/. FUZZ_CXX names the compiler.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-}
families=("${@:2}")
[[ ${#families[@]} -gt 0 ]] || families=(onnx numpy safetensors json text)
compiler=${FUZZ_CXX:-$(command -v clang++-19 || echo clang++)}
build=build/fuzz

if [[ ! -f $build/build.ninja ]]; then
  cmake -S . -B $build -G Ninja -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_CXX_COMPILER="$compiler" \
    -DONNXPROBE_DEVELOP=ON -DONNXPROBE_FUZZ=ON >/dev/null
fi
cmake --build $build --target fuzz_parsers

for family in "${families[@]}"; do
  case $family in
    onnx) patterns=(-name '*.onnx' -o -name '*.pb') ;;
    numpy) patterns=(-name '*.np[yz]') ;;
    safetensors) patterns=(-name '*.safetensors') ;;
    json) patterns=(-path '*/foreign/*.json') ;;
    text) patterns=(-path '*/seeds/*') ;;
    *) echo "no such family of parsers: $family" >&2 && exit 2 ;;
  esac
  if [[ -n $seconds ]]; then
    corpus=$build/corpus/$family
    extent=(-max_total_time="$seconds")
  else
    corpus=$build/short/$family
    extent=(-seed=1 -runs=30000)
    rm -rf "$corpus"
  fi
  mkdir -p "$corpus"
  find tests/data tests/fuzz -type f -size -9k \( "${patterns[@]}" \) -exec cp -f {} "$corpus" \;
  log=$build/$family.log
  if ! ONNXPROBE_FUZZ=$family $build/tests/fuzz/fuzz_parsers "$corpus" "${extent[@]}" -max_len=8192 -timeout=20 \
    -dict=tests/fuzz/words.dict -artifact_prefix="$build/$family-" >"$log" 2>&1; then
    tail -n 60 "$log" >&2
    exit 1
  fi
  echo "$family: $(tail -n 1 "$log")"
done
