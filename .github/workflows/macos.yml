name: macOS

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
  tool:
    runs-on: macos-15
    timeout-minutes: 60
    defaults:
      run:
        # A login shell activates the environment.
        shell: bash -el -o pipefail {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: onnxprobe
          create-args: >-
            cmake ninja eigen=5 libprotobuf=7 libonnx=1.22 nlohmann_json libzip zlib cli11 doctest
      - name: Install ONNX Runtime, which needs a protobuf of its own
        run: |
          source scripts/setup.sh
          need_newest_onnxruntime
          echo "onnxruntime_ROOT=$ONNXPROBE_DEPS/onnxruntime" >>"$GITHUB_ENV"
      - name: Run the suites
        run: |
          cmake -G Ninja -S tests/portability/hosted -B build/hosted -DCMAKE_PREFIX_PATH="$CONDA_PREFIX"
          cmake --build build/hosted
          ctest --test-dir build/hosted --output-on-failure --no-tests=error
      - name: Build the tool
        run: |
          cmake --preset release -DCMAKE_PREFIX_PATH="$CONDA_PREFIX"
          cmake --build build/release
      - name: Pass a right model, and fail a wrong one
        env:
          CALLS: examples/data/tiny-llm
        run: |
          build/release/onnxprobe check "$CALLS/model.onnx" "$CALLS"
          status=0
          build/release/onnxprobe locate "$CALLS/model.onnx" "$CALLS/faulty.onnx" --inputs "$CALLS" || status=$?
          test "$status" = 1
