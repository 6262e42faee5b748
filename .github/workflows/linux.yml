name: Linux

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
  test:
    runs-on: ubuntu-24.04
    # scripts/setup.sh names the packages of this release.
    container: debian:12
    timeout-minutes: 300
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates git zstd
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
      - name: The other platforms, toolchains and ways of installing
        if: github.event_name == 'workflow_dispatch'
        run: ./dev test --all
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs
          path: |
            build/*.log
            build/windows/*.log
            build/Testing/Temporary/LastTest.log
          if-no-files-found: ignore
