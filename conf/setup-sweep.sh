#!/usr/bin/env bash
# Installs what only `make test-all` needs, from conda-forge: CUDA 12.4, MPICH and actionlint.
set -euo pipefail
cd "$(dirname "$0")/.."

conda=$(command -v micromamba || command -v mamba || command -v conda) || {
  echo "make test-all needs micromamba, mamba or conda on PATH." >&2
  exit 1
}
create() {
  [ -d ".venv/$1/bin" ] ||
    "$conda" create --quiet --yes --prefix "$PWD/.venv/$1" --override-channels -c conda-forge "${@:2}"
}
create cuda-12.4 cuda-version=12.4 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev \
  cuda-cudart-static cuda-cccl cuda-nvrtc-dev libcublas-dev libcufft-dev libcurand-dev
create mpich mpich
create actionlint actionlint
