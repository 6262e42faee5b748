#!/usr/bin/env bash
# Runs the tests with other systems, compilers and libraries. Arguments choose among these legs:
#   aarch64   the kernels' tests, under qemu
#   conda     the C++ tests, on conda-forge's onnx, protobuf and Eigen
#   libcxx    the tests that need Eigen alone, with Clang and libc++; the other headers are only compiled
#   macos     the headers and the tool's sources, cross-compiled with zig; nothing is linked or run
#   runtimes  a small program, on the oldest and the newest ONNX Runtime
#   windows   five suites, the kernels' tests and the tool, cross-built with MinGW, under Wine
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

read -ra eigen <<<"$(eigen_flags)"
warnings=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
onnx=(-DONNX_ML=1 -DONNX_NAMESPACE=onnx -DONNXPROBE_WITH_ONNXRUNTIME
  -isystem "$ONNXPROBE_DEPS/onnxruntime/include/onnxruntime/core/session")

test_aarch64() {
  lend build/aarch64/include /usr/include/doctest
  aarch64-linux-gnu-g++ -std=c++20 -O2 "${warnings[@]}" -static -Iinclude -Itests \
    -isystem build/aarch64/include "${eigen[@]}" tests/kernels/properties_test.cpp tests/support/main.cpp -o build/aarch64/kernels
  qemu-aarch64 build/aarch64/kernels
}

test_conda() {
  local prefix="$ONNXPROBE_DEPS/stack"
  conda_environment stack libonnx=1.22 eigen=5 libprotobuf=7
  cmake --preset debug -B build/conda --log-level=WARNING -DONNXPROBE_JOIN_TESTS=ON -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_EXE_LINKER_FLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib" >/dev/null
  grep -q "^ONNX_DIR:PATH=$prefix/" build/conda/CMakeCache.txt
  grep -q "^Eigen3_DIR:PATH=$prefix/" build/conda/CMakeCache.txt
  cmake --build build/conda --parallel "$JOBS" --target onnxprobe_tool test_suites test_kernels_native test_kernels_scalar
  ctest --test-dir build/conda --parallel "$JOBS" --output-on-failure --no-tests=error --label-regex 'suite|native|scalar'
}

test_libcxx() {
  need_tools libraries clang libcxx
  need_newest_onnxruntime
  mkdir -p build/libcxx
  local compile=(clang++-19 -stdlib=libc++ "${warnings[@]}" -Iinclude -Itests "${eigen[@]}")
  printf '#include "%s_test.cpp"\n' core/{libraries,text,value} compare/{gates,hints,report,verdict} \
    shapes/{model_inputs,symbolic} >build/libcxx/suites.cpp
  "${compile[@]}" -std=c++20 -c tests/support/main.cpp -o build/libcxx/main.o
  "${compile[@]}" -std=c++20 build/libcxx/{suites.cpp,main.o} -o build/libcxx/suites
  "${compile[@]}" -std=c++23 tests/portability/mdspan_test.cpp build/libcxx/main.o -o build/libcxx/mdspan
  build/libcxx/suites
  build/libcxx/mdspan
  write_whole_tool build/libcxx/tool.cpp
  "${compile[@]}" -std=c++20 "${onnx[@]}" -fsyntax-only -I. build/libcxx/tool.cpp
}

test_macos() {
  local build=build/macos
  need_tools libraries
  need_newest_onnxruntime
  conda_environment zig zig=0.15.2
  lend "$build/lent" /usr/include/{CLI,dlpack,google,nlohmann,onnx,zip.h,zipconf.h}
  write_whole_tool "$build/tool.cpp"
  ZIG_GLOBAL_CACHE_DIR="$PWD/$build/cache" "$ONNXPROBE_DEPS/zig/bin/zig" c++ -target aarch64-macos.13.3 -std=c++20 -O0 -g0 \
    "${warnings[@]}" -I. -Iinclude -isystem "$build/lent" "${eigen[@]}" "${onnx[@]}" -c "$build/tool.cpp" -o "$build/tool.o"
}

# write_whole_tool FILE: one source that holds every header that needs no other engine or test framework, and the tool.
write_whole_tool() {
  printf '#include "%s"\n' include/onnxprobe/{*,adapters/{dlpack,onnxruntime}}.hpp \
    tools/onnxprobe/{*,commands/*,platform/posix}.cpp >"$1"
}

# lend FOLDER PATH...: a cross compiler must see these, but not the rest of the folders that they are in.
lend() {
  mkdir -p "$1"
  ln -sfn "${@:2}" --target-directory "$1"
}

build_for_windows() {
  local build="$1" packages
  packages="$(python_packages)"
  # Python's package is the one that holds the source of onnx's parser.
  lend "$build/onnx-source" "$packages/onnx"
  lend "$build/lent" /usr/include/{CLI,doctest,dlpack,nlohmann,eigen3/Eigen,eigen3/unsupported} \
    "$ONNXPROBE_DEPS"/onnxruntime/include/onnxruntime/core/session/*.h
  cmake -G Ninja -S tests/portability -B "$build" --log-level=ERROR --toolchain "$PWD/tests/portability/mingw.cmake" \
    -DPROTOBUF_SOURCE="$ONNXPROBE_DEPS/protobuf-source" -DLIBZIP_SOURCE="$ONNXPROBE_DEPS/libzip-source" \
    -DONNX_SOURCE="$build/onnx-source" -DLENT_HEADERS="$build/lent" >/dev/null
  cmake --build "$build" --parallel "$JOBS" -- --quiet
}

# under_wine PROGRAM ARGUMENT...: the output of a failure stays in a file that no later run replaces.
under_wine() {
  local log status=0
  log="$(mktemp "build/windows/$1-XXXX.log")"
  wine "build/windows/$1.exe" "${@:2}" >"$log" 2>&1 || status=$?
  cat "$log"
  if ((status != 0)); then
    echo "$1.exe ended with status $status under Wine. Its output is kept in $log." >&2
    return 1
  fi
  rm "$log"
}

test_windows() {
  local build="$PWD/build/windows"
  need_tools libraries windows
  need_newest_onnxruntime
  need_source protobuf
  need_source libzip
  build_for_windows "$build"
  cmake --preset native --log-level=WARNING >/dev/null
  cmake --build build --parallel "$JOBS" --target test_store -- --quiet

  # Wine takes the encoding of file names from the locale. It is kept from offering to download Mono and Gecko.
  export WINEPREFIX="$build/wine" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' LC_ALL=C.UTF-8
  trap 'wineserver --wait' EXIT
  under_wine suites
  under_wine kernels
  under_wine tool_test

  rm -rf "$build"/from-*
  mkdir "$build"/from-{linux,windows}
  ONNXPROBE_EXCHANGE=build/windows/from-linux build/tests/test_store --no-skip --test-case='exchange: write'
  ONNXPROBE_EXCHANGE=build/windows/from-linux under_wine suites --no-skip --test-case='exchange: read'
  ONNXPROBE_EXCHANGE=build/windows/from-windows under_wine suites --no-skip --test-case='exchange: write'
  ONNXPROBE_EXCHANGE=build/windows/from-windows build/tests/test_store --no-skip --test-case='exchange: read'
  test -s "$build/from-windows/0.onnx"
  diff --recursive "$build"/from-{linux,windows}
}

# on_runtime NAME OPTION...
on_runtime() {
  local build="$PWD/build/runtimes/$1"
  cmake -G Ninja -S tests/consumers/runtime -B "$build" --log-level=WARNING -DONNXPROBE_SOURCE="$PWD" "${@:2}" >/dev/null
  cmake --build "$build"
  (cd "$build" && ./app)
}

test_runtimes() {
  need_oldest_onnxruntime
  need_newest_onnxruntime
  unset onnxruntime_ROOT
  rm -rf build/runtimes
  # This one has no CMake package.
  on_runtime oldest -Donnxruntime_ROOT="$ONNXPROBE_DEPS/onnxruntime-oldest"

  # This one gets a package that names a missing lib64/, as in Microsoft's archives.
  local newest="$ONNXPROBE_DEPS/onnxruntime" archive="$PWD/build/runtimes/archive"
  mkdir -p "$archive/lib/cmake"
  ln -s "$newest"/lib/*.so* "$archive/lib"
  ln -s "$(dirname "$(find "$newest/include" -name onnxruntime_cxx_api.h)")" "$archive/include"
  cp -r "$newest/lib/cmake/onnxruntime" "$archive/lib/cmake"
  sed -i 's|{_IMPORT_PREFIX}/lib/|{_IMPORT_PREFIX}/lib64/|' "$archive"/lib/cmake/onnxruntime/*.cmake
  grep -rq lib64 "$archive/lib/cmake"
  on_runtime newest -Donnxruntime_DIR="$archive/lib/cmake/onnxruntime"
}

legs=("$@")
((${#legs[@]} > 0)) || legs=(aarch64 conda libcxx macos runtimes windows)
for leg in "${legs[@]}"; do
  echo "Portability: $leg"
  "test_$leg"
done
