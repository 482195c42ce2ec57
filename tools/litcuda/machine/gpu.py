"""Decides whether runs get a GPU."""

import json
import shlex
import sys

from litcuda.base.errors import LitCudaError
from litcuda.base.package import LITCUDA
from litcuda.base.processes import capture
from litcuda.machine.driver import Gpu, ask_driver
from litcuda.machine.toolkit import Toolkit, why_unserved

__all__ = ["Gpu", "ask_driver", "find_gpu"]


def find_gpu(device: str, launcher: str = "", toolkit: Toolkit | None = None) -> Gpu | None:
    """The GPU that runs will get. Give the `toolkit` if it is already chosen, as under CMake."""
    if device == "cpu":
        return None
    gpu = _probe(launcher)
    if gpu is None:
        if device == "gpu":
            raise LitCudaError(
                "no GPU found: this needs an NVIDIA card and its driver (libcuda.so.1)"
            )
        return None
    if reason := why_unserved(gpu, toolkit):
        message = f"the {gpu.card} (sm_{gpu.capability}) cannot be used: {reason}"
        if device == "gpu":
            raise LitCudaError(message)
        print(f"litcuda: {message}. Runs go to the CPU device.", file=sys.stderr)
        return None
    return gpu


def _probe(launcher: str) -> Gpu | None:
    """Behind a launcher the GPU may be on another machine."""
    probe = capture([*shlex.split(launcher), *LITCUDA, "step", "probe"], timeout=3600)
    answers = [row for row in probe.output.splitlines() if row.startswith(("{", "null"))]
    if probe.status or not answers:
        raise LitCudaError(f"looking for a GPU failed: it {probe.cause}\n{probe.errors}".strip())
    found = json.loads(answers[-1])
    return Gpu(**found) if found else None
