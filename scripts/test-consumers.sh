#!/usr/bin/env bash
# Builds and runs a user's program, outside the checkout, in each way of using onnxprobe.
# Arguments choose among: headers subdirectory fetch archive vcpkg. It tests the last commit.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

checkout="$PWD"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
git clone --quiet "$checkout" "$work/source"
cp -r tests/consumers "$work/app"
sources=("$work/app/app.cpp" "$work/app/compare_only.cpp")
warnings=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
read -ra eigen <<<"$(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')"
cd "$work"

# quietly COMMAND...: shows the output only of a command that fails.
quietly() {
  "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && return 1; }
}

# cmake_consumer FOLDER NAME OPTION...
cmake_consumer() {
  quietly cmake -G Ninja -S "$work/app/$1" -B "$work/$2" "${@:3}"
  quietly cmake --build "$work/$2" --parallel "$JOBS"
  quietly "$work/$2/app"
}

test_headers() {
  cp -r source/include copied
  g++ -std=c++20 "${warnings[@]}" -Icopied "${eigen[@]}" "${sources[@]}" -lonnx_proto -lprotobuf -o copied/app
  quietly copied/app
}

test_subdirectory() {
  cmake_consumer subdirectory parent -DONNXPROBE_SOURCE="$work/source"
  quietly cmake --install parent --prefix "$work/leaked"
  [[ ! -e $work/leaked ]]
}

test_fetch() {
  cmake_consumer eigen_only fetched -DONNXPROBE_URL="file://$work/source" -DONNXPROBE_COMMIT="$(git -C source rev-parse HEAD)"
}

test_archive() {
  git clone --quiet source doomed
  quietly cmake -S doomed --preset release
  quietly cmake --build doomed/build/release --parallel "$JOBS" --target package
  if grep -q -e -march doomed/build/release/compile_commands.json; then return 1; fi
  quietly cmake --install doomed/build/release --prefix "$work/installed"
  mkdir "moved here"
  tar -xzf doomed/build/release/onnxprobe-*.tar.gz -C "moved here" --strip-components=1
  diff <(cd installed && find . | sort) <(cd "moved here" && find . | sort)
  rm -rf doomed installed

  cmake_consumer package found -DCMAKE_PREFIX_PATH="$work/moved here"
  quietly "moved here/bin/onnxprobe" compare inputs.onnx inputs.onnx
  [[ -z ${onnxruntime_ROOT:-} ]] || quietly "moved here/bin/onnxprobe" eval --case AtenRollPos
  mv "moved here" moved
  local flags
  read -ra flags <<<"$(PKG_CONFIG_PATH="$work/moved/share/pkgconfig" pkg-config --cflags --libs onnxprobe)"
  g++ -std=c++20 "${sources[@]}" "${flags[@]}" -o moved/app
  quietly moved/app
}

# The dependencies' ports are empty stand-ins for the system's packages, so that nothing is downloaded.
test_vcpkg() {
  conda_environment vcpkg vcpkg=2023.04.15
  local port root="$ONNXPROBE_DEPS/vcpkg/share/vcpkg"
  for port in eigen3 onnx protobuf libzip nlohmann-json onnxruntime; do
    mkdir -p "stubs/$port"
    echo "{\"name\": \"$port\", \"version\": \"1\"}" >"stubs/$port/vcpkg.json"
    echo 'set(VCPKG_POLICY_EMPTY_PACKAGE enabled)' >"stubs/$port/portfile.cmake"
  done
  quietly env VCPKG_ROOT="$root" VCPKG_DISABLE_METRICS=1 VCPKG_FORCE_SYSTEM_BINARIES=1 \
    "$ONNXPROBE_DEPS/vcpkg/bin/vcpkg" install 'onnxprobe[formats,onnxruntime]' --triplet x64-linux --no-downloads \
    --binarysource=clear --overlay-ports=source/ports --overlay-ports=stubs --downloads-root="$work/vcpkg/downloads" \
    --x-install-root="$work/vcpkg/installed" --x-buildtrees-root="$work/vcpkg/trees" --x-packages-root="$work/vcpkg/packages"
  # vcpkg exits 0 even when its checks of the package fail.
  if grep -B20 'post-build check problem' log; then return 1; fi
  grep -q "^onnxprobe_$(sed -n 's/.*version = "\(.*\)";/\1/p' source/include/onnxprobe/core/version.hpp)_" <(ls vcpkg/installed/vcpkg/info)
  cmake_consumer package ported -DCMAKE_TOOLCHAIN_FILE="$root/scripts/buildsystems/vcpkg.cmake" \
    -DVCPKG_INSTALLED_DIR="$work/vcpkg/installed"
}

ways=("$@")
((${#ways[@]} > 0)) || ways=(headers subdirectory fetch archive vcpkg)
for way in "${ways[@]}"; do
  echo "Consumer: $way"
  "test_$way"
done
