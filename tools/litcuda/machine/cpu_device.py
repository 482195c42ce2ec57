"""Builds the CPU device once for each installation and toolkit, and points programs at it."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.files import locked
from litcuda.base.package import PACKAGE
from litcuda.base.processes import capture, started
from litcuda.machine.toolkit import Toolkit, find_program
from litcuda.source.fingerprint import digest
from litcuda.source.run_settings import Run

SOURCES = (PACKAGE / "cpu_device").resolve()
IDLE = re.compile(rb"ninja: (Entering|no work)|.*Re-checking globbed")
NVCC_FLAGS = ["--no-compress", "-lineinfo", "-cudart", "shared"]


def library_folder(toolkit: Toolkit) -> Path:
    if prebuilt := os.environ.get("LITCUDA_CPU_DEVICE"):
        return Path(prebuilt)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "litcuda"
    return cache / f"cpu-device-{digest(f'{SOURCES} {toolkit}'.encode())[:16]}" / "lib"


def build(toolkit: Toolkit) -> Path:
    """Brings the libraries up to date, and returns their folder."""
    libraries = library_folder(toolkit)
    if os.environ.get("LITCUDA_CPU_DEVICE"):
        if not any(libraries.glob("libcudart.so.*")):
            raise LitCudaError(f"LITCUDA_CPU_DEVICE: {libraries} holds no libcudart.so")
        return libraries
    folder, ninja = libraries.parent, find_program("ninja")
    with locked(folder):
        if not (folder / "build.ninja").exists():
            configure = [find_program("cmake"), "-GNinja", f"-S{SOURCES}", f"-B{folder}"]
            configure += [f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}"]
            if (step := capture(configure, timeout=3600)).status:
                raise LitCudaError(f"building the CPU device failed:\n{step.errors}")
        _run_ninja([ninja, "-C", str(folder)])
    return libraries


def _run_ninja(command: list[str]) -> None:
    """Silent until there is something to compile."""
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as ninja:
        assert ninja.stdout
        for number, line in enumerate(itertools.dropwhile(IDLE.match, ninja.stdout)):
            if not number:
                print("litcuda: building the CPU device, once; it takes minutes", file=sys.stderr)
            print(line.decode(errors="replace"), end="", file=sys.stderr)
        if ninja.wait():
            raise LitCudaError("building the CPU device failed")


def environment(libraries: Path, run: Run, profile: Path) -> dict[str, str]:
    search = filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")])
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(search),
        "LITCUDA_DEVICES": str(run.devices),
        "LITCUDA_CHECKS_OFF": ",".join(run.checks_off),
        "LITCUDA_PROFILE": str(profile) if run.profile else "",
    }
