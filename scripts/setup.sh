# shellcheck shell=bash
# Installs what ./dev needs: with apt on Debian and Ubuntu, else in conda-forge environments under $ONNXPROBE_DEPS.

export ONNXPROBE_DEPS="${ONNXPROBE_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/onnxprobe}"
export JOBS="${JOBS:-$(getconf _NPROCESSORS_ONLN)}"

apt_packages() {
  case "$1" in
    libraries)
      echo g++ cmake ninja-build ccache pkg-config graphviz libeigen3-dev libprotobuf-dev libonnx-dev libonnx-testdata \
        nlohmann-json3-dev libzip-dev zlib1g-dev libcli11-dev libdlpack-dev doctest-dev libgtest-dev libbenchmark-dev
      ;;
    clang) echo clang-19 clang-format-19 clang-tidy-19 libclang-rt-19-dev llvm-19 ;;
    linters) echo shellcheck python3-venv ;;
    python) echo python3-venv ;;
    adapters) echo libopencv-dnn-dev libxtensor-dev catch2 ;;
    chromium) echo chromium ;;
    aarch64) echo g++-aarch64-linux-gnu qemu-user ;;
    libcxx) echo libc++-19-dev libc++abi-19-dev ;;
    windows) echo g++-mingw-w64-x86-64-posix libz-mingw-w64-dev clang-19 lld-19 llvm-19 protobuf-compiler wine wine64 ;;
  esac
}

conda_packages() {
  case "$1" in
    libraries)
      echo cxx-compiler cmake ninja ccache pkg-config graphviz eigen libprotobuf libonnx nlohmann_json libzip zlib cli11 \
        dlpack doctest gtest benchmark
      ;;
    clang) echo clangxx=19 clang-tools=19 compiler-rt=19 llvm-tools=19 ;;
    linters) echo shellcheck python ;;
    python) echo python ;;
  esac
}

conda_client() {
  command -v micromamba || command -v mamba || command -v conda
}

# conda_environment NAME PACKAGE...: creates $ONNXPROBE_DEPS/NAME, unless it was made from these packages.
conda_environment() {
  local prefix="$ONNXPROBE_DEPS/$1"
  shift
  [[ -f $prefix/packages.txt && $(<"$prefix/packages.txt") == "$*" ]] && return
  echo "Installing from conda-forge into $prefix: $*" >&2
  "$(conda_client)" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/packages.txt"
}

apt_install() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} == 0)) && return
  echo "Installing with apt: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_tools GROUP...
need_tools() {
  local group packages
  for group in "$@"; do
    read -ra packages <<<"$(conda_packages "$group")"
    if command -v apt-get >/dev/null; then
      read -ra packages <<<"$(apt_packages "$group")"
      apt_install "${packages[@]}"
    elif ((${#packages[@]} > 0)) && conda_client >/dev/null; then
      conda_environment "$group" "${packages[@]}"
      export PATH="$ONNXPROBE_DEPS/$group/bin:$PATH"
      export CMAKE_PREFIX_PATH="$ONNXPROBE_DEPS/$group${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
    else
      echo "Neither apt nor conda can help here. Make sure that these are installed, by their Debian names:" >&2
      echo "  $(apt_packages "$group")" >&2
    fi
  done
}

# need_source PACKAGE: unpacks the source of a system's package into $ONNXPROBE_DEPS/PACKAGE-source. apt gets lists of
# its own, so the system's settings stay as they are.
need_source() {
  local folder="$ONNXPROBE_DEPS/$1-source" work
  [[ -d $folder ]] && return
  work="$(mktemp -d)"
  mkdir -p "$work/lists/partial" "$work/source" "$ONNXPROBE_DEPS"
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' "Origin: $(sed -n 's/^Vendor: //p' /etc/dpkg/origins/default)" | sort -u >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  (cd "$work" && "${apt[@]}" source --download-only "$1" >&2)
  tar -xf "$work/$1"_*.orig.tar.?z -C "$work/source" --strip-components 1
  mv "$work/source" "$folder"
  rm -rf "$work"
}

# The versions of ONNX Runtime that are tested. The oldest stands in for 1.17, as the nearest that could be installed.
oldest_onnxruntime=1.16.3
newest_onnxruntime=1.24.2

need_oldest_onnxruntime() {
  conda_environment onnxruntime-oldest "onnxruntime-cpp=$oldest_onnxruntime=*cpu*"
}

need_newest_onnxruntime() {
  conda_environment onnxruntime "onnxruntime-cpp=$newest_onnxruntime=*cpu*"
}

need_onnxruntime() {
  [[ -n ${onnxruntime_ROOT:-} ]] && return
  compgen -G '/usr/lib*/cmake/onnxruntime' >/dev/null && return
  compgen -G '/usr/lib/*/cmake/onnxruntime' >/dev/null && return
  compgen -G '/usr/local/lib*/cmake/onnxruntime' >/dev/null && return
  if conda_client >/dev/null; then
    need_newest_onnxruntime
    export onnxruntime_ROOT="$ONNXPROBE_DEPS/onnxruntime"
    return
  fi
  echo "ONNX Runtime was not found, so nothing that runs a model is built. To get it, install micromamba, mamba or" >&2
  echo "conda and run ./dev again, or set onnxruntime_ROOT to the folder that it is installed in." >&2
  [[ -z ${ONNXPROBE_REQUIRE_ONNXRUNTIME:-} ]]
}

need_libraries() {
  need_tools libraries
  need_onnxruntime
  use_ccache
}

# The compiler's flags for Eigen, as a system header.
eigen_flags() {
  pkg-config --cflags eigen3 | sed 's/-I/-isystem /g'
}

# The folder of the packages in the tests' Python environment.
python_packages() {
  "$(scripts/python-env.sh)" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

use_ccache() {
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache
    export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  fi
}
