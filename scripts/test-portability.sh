#!/usr/bin/env bash
# Runs the tests with other systems, compilers and libraries. Arguments choose among these legs:
#   aarch64   the kernels' tests, under qemu
#   conda     the C++ tests, on conda-forge's onnx, protobuf and Eigen
#   libcxx    the tests that need Eigen alone, with Clang and libc++
#   runtimes  a small program, on the oldest and the newest ONNX Runtime
#   windows   five suites and the kernels' tests, cross-built with MinGW, under Wine
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

read -ra eigen <<<"$(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')"
warnings=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)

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
  need_tools clang libcxx
  mkdir -p build/libcxx
  local compile=(clang++-19 -stdlib=libc++ "${warnings[@]}" -Iinclude -Itests "${eigen[@]}")
  printf '#include "%s_test.cpp"\n' core/{libraries,text,value} compare/{gates,hints,report,verdict} \
    shapes/{model_inputs,symbolic} >build/libcxx/suites.cpp
  "${compile[@]}" -std=c++20 -c tests/support/main.cpp -o build/libcxx/main.o
  "${compile[@]}" -std=c++20 build/libcxx/{suites.cpp,main.o} -o build/libcxx/suites
  "${compile[@]}" -std=c++23 tests/portability/mdspan_test.cpp build/libcxx/main.o -o build/libcxx/mdspan
  build/libcxx/suites
  build/libcxx/mdspan
}

# lend FOLDER PATH...: a cross compiler must see these, but not the rest of the folders that they are in.
lend() {
  mkdir -p "$1"
  ln -sfn "${@:2}" --target-directory "$1"
}

build_for_windows() {
  local build="$1" packages
  packages="$("$(scripts/python-env.sh)" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
  # Python's package is the one that holds the source of onnx's parser.
  lend "$build/onnx-source" "$packages/onnx"
  lend "$build/lent" /usr/include/{doctest,dlpack,nlohmann,zip.h,zipconf.h,eigen3/Eigen,eigen3/unsupported} \
    "$ONNXPROBE_DEPS"/onnxruntime/include/onnxruntime/core/session/*.h
  cmake -G Ninja -S tests/portability -B "$build" --log-level=WARNING --toolchain "$PWD/tests/portability/mingw.cmake" \
    -DPROTOBUF_SOURCE="$ONNXPROBE_DEPS/protobuf-source" -DONNX_SOURCE="$build/onnx-source" -DLENT_HEADERS="$build/lent" >/dev/null
  cmake --build "$build" --parallel "$JOBS" -- --quiet
}

test_windows() {
  local build="$PWD/build/windows"
  need_tools libraries windows
  need_newest_onnxruntime
  need_protobuf_source
  build_for_windows "$build"
  cmake --preset native --log-level=WARNING >/dev/null
  cmake --build build --parallel "$JOBS" --target test_store -- --quiet

  # Wine takes the encoding of file names from the locale. It is kept from offering to download Mono and Gecko.
  export WINEPREFIX="$build/wine" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' LC_ALL=C.UTF-8
  trap 'wineserver --wait' EXIT
  wine "$build/suites.exe"
  wine "$build/kernels.exe"

  rm -rf "$build"/from-*
  mkdir "$build"/from-{linux,windows}
  ONNXPROBE_EXCHANGE=build/windows/from-linux build/tests/test_store --no-skip --test-case='exchange: write'
  ONNXPROBE_EXCHANGE=build/windows/from-linux wine "$build/suites.exe" --no-skip --test-case='exchange: read'
  ONNXPROBE_EXCHANGE=build/windows/from-windows wine "$build/suites.exe" --no-skip --test-case='exchange: write'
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
((${#legs[@]} > 0)) || legs=(aarch64 conda libcxx runtimes windows)
for leg in "${legs[@]}"; do
  echo "Portability: $leg"
  "test_$leg"
done
