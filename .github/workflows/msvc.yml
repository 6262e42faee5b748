name: MSVC

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
jobs:
  # The tool needs GCC or Clang, so MSVC gets the headers alone.
  headers:
    runs-on: windows-2022
    timeout-minutes: 60
    defaults:
      run:
        # A login shell activates the environment.
        shell: bash -el -o pipefail {0}
    steps:
      - name: Check the tests' data out byte for byte
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: onnxprobe
          create-args: >-
            eigen=5 libprotobuf=7 libonnx=1.22 nlohmann_json libzip zlib doctest
      - name: Run the suites
        run: |
          cmake -S tests/portability/hosted -B build/hosted -DCMAKE_PREFIX_PATH="$CONDA_PREFIX/Library"
          cmake --build build/hosted --config Release --parallel
          ctest --test-dir build/hosted --build-config Release --output-on-failure --no-tests=error
