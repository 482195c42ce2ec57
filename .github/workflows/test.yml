name: Test

on:
  pull_request:
  workflow_call: # publish.yml starts it for each push to main

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      CCACHE_DIR: ${{ github.workspace }}/build/ccache
      CCACHE_MAXSIZE: 1G
    steps:
      - uses: actions/checkout@v4
      # A key is written once, so each commit starts from the latest cache and saves its own.
      - uses: actions/cache@v4
        with:
          path: build/ccache
          key: ccache-${{ runner.os }}-${{ github.sha }}
          restore-keys: ccache-${{ runner.os }}-
      # The runner's own conda supplies Rust.
      - run: PATH="$PATH:$CONDA/bin" make test
