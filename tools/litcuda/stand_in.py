"""Builds the CPU device once for each installation and toolkit, and points programs at it."""

import os
import sys
from pathlib import Path

from litcuda.errors import LitCudaError
from litcuda.files import locked
from litcuda.fingerprint import digest
from litcuda.process import capture
from litcuda.runs import Run
from litcuda.toolkit import Toolkit, find_program

SOURCES = (Path(__file__).parent / "cpu_device").resolve()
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
        commands = [[ninja, "-C", str(folder)]]
        if not (folder / "build.ninja").exists():
            print("litcuda: building the CPU device, once; it takes minutes", file=sys.stderr)
            configure = [find_program("cmake"), "-GNinja", f"-S{SOURCES}", f"-B{folder}"]
            configure += [f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}"]
            commands.insert(0, configure)
        for command in commands:
            step = capture(command, timeout=3600)
            if step.status:
                raise LitCudaError(f"building the CPU device failed:\n{step.output}{step.errors}")
    return libraries


def environment(libraries: Path, run: Run, profile: Path) -> dict[str, str]:
    search = filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")])
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(search),
        "LITCUDA_DEVICES": str(run.devices),
        "LITCUDA_CHECKS_OFF": ",".join(run.checks_off),
        "LITCUDA_PROFILE": str(profile) if run.profile else "",
    }
