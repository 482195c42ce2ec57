name: Every download, toolkit and mutant

on:
  schedule:
    - cron: "0 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sweep:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      # The runner's own conda supplies CUDA 12.4. Slurm and the bootstrapped Debian need root.
      - run: sudo env PATH="$PATH:$CONDA/bin" make test-all
