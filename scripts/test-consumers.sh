#!/usr/bin/env bash
# Builds and runs a user's program, outside the checkout, in each way of using onnxprobe.
# Arguments choose among: headers subdirectory fetch missing torch compiled copied archive vcpkg. It tests the last
# commit. Each of the last four builds the library, which takes minutes for the first of them and then comes from ccache.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

need_libraries
ONNXPROBE_PYTHON="$(scripts/python-env.sh)"
export ONNXPROBE_PYTHON
unset PYTHONPATH

checkout="$PWD"
commit="$(git rev-parse HEAD)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cp -r tests/consumers "$work/app"
sources=("$work/app/app.cpp" "$work/app/compare_only.cpp")
warnings=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
read -ra eigen <<<"$(eigen_flags)"

# Every way gives the library these flags and the same source folder, so ccache compiles it once. The first way adds
# -ffast-math, which the library undoes. A cache that ignores a flag is not for other builds.
library_flags=(-O0 -DNDEBUG -DONNXPROBE_DETAIL_ADD_AVX2_UNOPTIMISED)
export CCACHE_DIR="$work/ccache" CCACHE_IGNOREOPTIONS=-ffast-math

compiled_sources=("$work/app/compiled/main.cpp" "$work/app/compare_only.cpp")
# The library has none of these. Unoptimised, a program has its own copy of every inline function, which the linker prefers.
unlike_library=(-O0 -march=native -DEIGEN_MAX_ALIGN_BYTES=64 -UNDEBUG)
runtime="${onnxruntime_ROOT:-/usr}"
runtime_headers=(-isystem "$runtime/include/onnxruntime" -isystem "$runtime/include/onnxruntime/core/session")
runtime_library=(-L"$runtime/lib" "-Wl,-rpath,$runtime/lib" -lonnxruntime)
cd "$work"

# quietly COMMAND...: shows the output only of a command that fails.
quietly() {
  "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && return 1; }
}

# says WORDS...: the last command has printed each of these, in whatever lines.
says() {
  local words text
  text="$(tr -s '[:space:]' ' ' <"$work/log")"
  for words in "$@"; do
    [[ $text == *"$words"* ]] || { cat "$work/log" >&2 && echo "It should have printed: $words" >&2 && return 1; }
  done
}

# omits WORDS
omits() {
  if says "$1" 2>/dev/null; then cat "$work/log" >&2 && echo "It should not have printed: $1" >&2 && return 1; fi
}

# fails COMMAND...
fails() {
  if "$@" >"$work/log" 2>&1; then echo "It should have failed: $*" >&2 && return 1; fi
}

# configure FOLDER OPTION...
configure() {
  rm -rf "$work/configured"
  cmake -G Ninja -S "$work/app/$1" -B "$work/configured" "${@:2}"
}

# cmake_consumer FOLDER NAME OPTION...
cmake_consumer() {
  quietly cmake -G Ninja -S "$work/app/$1" -B "$work/$2" "${@:3}"
  quietly cmake --build "$work/$2" --parallel "$JOBS"
  quietly "$work/$2/app"
}

# compiled_consumer NAME OPTION...
compiled_consumer() {
  cmake_consumer compiled "$1" -DAPP_FLAGS="$(IFS=';' && echo "${unlike_library[*]}")" "${@:2}"
}

# A function that a library shared with its user's Eigen might free what the other had aligned.
has_its_own_eigen() {
  nm --demangle "$1" >symbols
  grep -q ' onnxprobe_eigen::' symbols
  if grep -m 5 '\bEigen::' symbols; then return 1; fi
}

test_headers() {
  cp -r source/include copied
  g++ -std=c++20 "${warnings[@]}" -Icopied "${eigen[@]}" "${sources[@]}" -lonnx_proto -lprotobuf -o copied/app
  quietly copied/app
}

test_subdirectory() {
  cmake_consumer subdirectory parent -DONNXPROBE_SOURCE="$work/source"
  quietly cmake --install parent --prefix "$work/leaked"
  [[ ! -e $work/leaked && ! -e parent/onnxprobe/libonnxprobe.a ]]
}

test_fetch() {
  cmake_consumer eigen_only fetched -DONNXPROBE_URL="file://$work/source" -DONNXPROBE_COMMIT="$commit"
}

test_missing() {
  local subproject=-DONNXPROBE_SOURCE="$work/source" without=-DCMAKE_DISABLE_FIND_PACKAGE_
  quietly configure missing "$subproject" -DWANTED=onnxprobe "${without}nlohmann_json=ON"
  fails configure missing "$subproject" -DWANTED=compiled "${without}nlohmann_json=ON"
  says 'The target app links onnxprobe::compiled' nlohmann-json3-dev
  omits libzip
  fails configure missing "$subproject" -DWANTED=onnxprobe "${without}ONNX=ON"
  says libonnx-dev
  omits libprotobuf
  fails configure missing "$subproject" -DWANTED=onnxruntime "${without}onnxruntime=ON"
  says onnxruntime_ROOT
  fails configure missing "$subproject" -DWANTED=compile
  says 'The targets are'

  quietly cmake -G Ninja -S source -B headers_only -DONNXPROBE_BUILD_TOOL=OFF
  quietly cmake --install headers_only --prefix "$work/light"
  [[ ! -e light/lib ]]
  fails configure missing -DCMAKE_PREFIX_PATH="$work/light" -DWANTED=compiled
  says ONNXPROBE_INSTALL_COMPILED
  fails configure missing -DCMAKE_PREFIX_PATH="$work/light" -DWANTED=compare -DCOMPONENTS=formats "${without}Protobuf=ON"
  says libprotobuf-dev
}

test_torch() {
  local prefix="${ONNXPROBE_PYTHON%/bin/python}" first options
  for first in ON OFF; do
    options=(-DONNXPROBE_SOURCE="$work/source" -DTORCH_PREFIX="$prefix" -DFIRST="$first")
    fails configure torch "${options[@]}" -DWANTED=compiled
    says 'The target app gets a second protobuf' "is in $prefix/include"
    quietly configure torch "${options[@]}" -DWANTED=onnxprobe
    says 'second protobuf'
    quietly configure torch "${options[@]}" -DWANTED=compare
    omits 'second protobuf'
  done
}

# The parent's -ffast-math must not reach the library.
test_compiled() {
  PYTHONPATH="$work/source/python" compiled_consumer sub -DONNXPROBE_SOURCE="$work/source" \
    -DCMAKE_CXX_FLAGS="${library_flags[*]} -ffast-math"
  has_its_own_eigen sub/_deps/onnxprobe-build/libonnxprobe.a
  fails sub/app
  says "No module named 'onnxprobe'" 'on PYTHONPATH'
}

test_copied() {
  mkdir vendored
  find source -mindepth 1 -maxdepth 1 ! -name include ! -name cmake ! -name python -exec rm -rf {} +
  local flags=(-std=c++20 -I"$work/source/include" "${eigen[@]}" "${runtime_headers[@]}")
  local libraries=(vendored/libonnxprobe.a -lonnx -lonnx_proto -lprotobuf -lzip "${runtime_library[@]}")
  local file object
  for file in "$work"/source/cmake/{parts/*,kernels*}.cpp; do
    object="vendored/${file##*/}.o"
    # With the flags that CMake gives, ccache has the object.
    ccache c++ -isystem "$work/source/include" "${library_flags[@]}" -fPIC -fno-fast-math "${flags[@]}" \
      -include "$work/source/cmake/parts/settings.hpp" -MD -MT "$object" -MF "$object.d" -o "$object" -c "$file"
  done
  ar rcs vendored/libonnxprobe.a vendored/*.o
  has_its_own_eigen vendored/libonnxprobe.a
  g++ "${flags[@]}" "${warnings[@]}" -DONNXPROBE_COMPILED -O2 -DNDEBUG -march=native -Wno-maybe-uninitialized \
    "${compiled_sources[@]}" "${libraries[@]}" -o vendored/app
  PYTHONPATH="$work/source/python" quietly vendored/app
  # Here the containers are laid out differently.
  fails g++ "${flags[@]}" -DONNXPROBE_COMPILED -D_GLIBCXX_DEBUG "${sources[@]}" "${libraries[@]}" -o vendored/app
  says 'the_same_standard_library'
}

test_archive() {
  quietly cmake -S source --preset release -DCMAKE_CXX_FLAGS_RELEASE="${library_flags[*]}"
  quietly cmake --build source/build/release --parallel "$JOBS" --target package
  if grep -q -e -march source/build/release/compile_commands.json; then return 1; fi
  quietly cmake --install source/build/release --prefix "$work/installed"
  mkdir "moved here"
  tar -xzf source/build/release/onnxprobe-*.tar.gz -C "moved here" --strip-components=1
  diff <(cd installed && find . | sort) <(cd "moved here" && find . | sort)
  rm -rf source installed

  cmake_consumer package found -DCMAKE_PREFIX_PATH="$work/moved here"
  PYTHONPATH="$work/moved here/share/onnxprobe" compiled_consumer imported -DCMAKE_PREFIX_PATH="$work/moved here"
  quietly "moved here/bin/onnxprobe" compare inputs.onnx inputs.onnx
  [[ -z ${onnxruntime_ROOT:-} ]] || quietly "moved here/bin/onnxprobe" eval --case AtenRollPos
  mv "moved here" moved
  local flags
  read -ra flags <<<"$(PKG_CONFIG_PATH="$work/moved/share/pkgconfig" pkg-config --cflags --libs onnxprobe)"
  g++ -std=c++20 "${sources[@]}" "${flags[@]}" -o moved/app
  quietly moved/app
  read -ra flags <<<"$(PKG_CONFIG_PATH="$work/moved/share/pkgconfig" pkg-config --cflags --libs onnxprobe-compiled)"
  # As if the library had been compiled without ONNX Runtime, or for another version: the adapter is then inline.
  # This program lies beside share/onnxprobe, so it needs no PYTHONPATH.
  g++ -std=c++20 "${unlike_library[@]}" "${runtime_headers[@]}" "${compiled_sources[@]}" "${flags[@]/ORT=*/ORT=0}" \
    "${runtime_library[@]}" -o moved/app
  quietly moved/app

  # As if it had been compiled with another onnx.
  sed -i -E 's/"[0-9a-f]{64}"/"other"/' moved/share/onnxprobe/onnxprobe-config.cmake
  fails configure missing -DCMAKE_PREFIX_PATH="$work/moved" -DWANTED=compiled
  says 'the onnx and protobuf that it was compiled with'
}

# vcpkg_install PORT OPTION...
vcpkg_install() {
  VCPKG_ROOT="$ONNXPROBE_DEPS/vcpkg/share/vcpkg" VCPKG_DISABLE_METRICS=1 VCPKG_FORCE_SYSTEM_BINARIES=1 \
    VCPKG_MAX_CONCURRENCY="$JOBS" "$ONNXPROBE_DEPS/vcpkg/bin/vcpkg" install "$@" --triplet x64-linux --binarysource=clear \
    --overlay-ports=stubs --overlay-triplets=triplets --downloads-root="$work/vcpkg/downloads" \
    --x-install-root="$work/vcpkg/installed" --x-buildtrees-root="$work/vcpkg/trees" --x-packages-root="$work/vcpkg/packages"
}

# vcpkg exits 0 even when its checks of the package fail.
installs_port() {
  rm -rf vcpkg/installed
  quietly vcpkg_install "$@"
  if grep -B20 'post-build check problem' log; then return 1; fi
  grep -q "^onnxprobe_$(sed -n 's/.*version = "\(.*\)";/\1/p' source/include/onnxprobe/core/version.hpp)_" <(ls vcpkg/installed/vcpkg/info)
}

# The dependencies' ports are empty stand-ins for the system's packages, so that nothing is downloaded.
test_vcpkg() {
  conda_environment vcpkg vcpkg=2023.04.15
  local port root="$ONNXPROBE_DEPS/vcpkg/share/vcpkg" installed="$work/vcpkg/installed/x64-linux"
  local toolchain=(-DCMAKE_TOOLCHAIN_FILE="$root/scripts/buildsystems/vcpkg.cmake" -DVCPKG_INSTALLED_DIR="$work/vcpkg/installed")
  for port in cli11 eigen3 onnx protobuf libzip nlohmann-json onnxruntime; do
    mkdir -p "stubs/$port"
    echo "{\"name\": \"$port\", \"version\": \"1\"}" >"stubs/$port/vcpkg.json"
    echo 'set(VCPKG_POLICY_EMPTY_PACKAGE enabled)' >"stubs/$port/portfile.cmake"
  done
  mkdir triplets registry
  cp "$root/triplets/x64-linux.cmake" triplets
  echo "set(VCPKG_CMAKE_CONFIGURE_OPTIONS -DCMAKE_CXX_FLAGS= \"-DCMAKE_CXX_FLAGS_RELEASE=${library_flags[*]}\")" >>triplets/x64-linux.cmake

  # A copy of the port, far from any checkout, fetches the commit that it names.
  cp -r source/ports registry
  fails vcpkg_install onnxprobe --overlay-ports=registry/ports --no-downloads
  says 'set repository and commit'
  sed -i -e "s|^set(repository \"\")|set(repository \"file://$work/source\")|" -e "s|^set(commit \"\")|set(commit $commit)|" \
    registry/ports/onnxprobe/portfile.cmake
  installs_port 'onnxprobe[formats]' --overlay-ports=registry/ports
  says ONNX_DISABLE_STATIC_REGISTRATION
  [[ ! -e $installed/lib && ! -e $installed/tools ]]
  cmake_consumer package ported "${toolchain[@]}"

  installs_port 'onnxprobe[compiled,onnxruntime,tool]' --overlay-ports=source/ports --no-downloads
  PYTHONPATH="$installed/share/onnxprobe" compiled_consumer ported_compiled "${toolchain[@]}" -DCMAKE_BUILD_TYPE=Debug
  quietly "$installed/tools/onnxprobe/onnxprobe" engines --engine reference
}

ways=("$@")
((${#ways[@]} > 0)) || ways=(headers subdirectory fetch missing torch compiled copied archive vcpkg)
for way in "${ways[@]}"; do
  echo "Consumer: $way"
  rm -rf source
  git clone --quiet --no-checkout "$checkout" source
  git -C source checkout --quiet --detach "$commit"
  "test_$way"
done
