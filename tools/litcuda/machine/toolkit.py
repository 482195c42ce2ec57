"""Finds the CUDA toolkit and the other programs that a build needs."""

import os
import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.processes import capture
from litcuda.machine.gpu import Gpu

WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"
WHEELS_MAJOR = 13
CPU_CAPABILITY = 80
INSTALL = {
    "cmake": "pip install cmake",
    "ninja": "pip install ninja",
    "g++": "apt install g++",
    "doxygen": "apt install doxygen",
    "mpirun": "apt install openmpi-bin libopenmpi-dev",
    "mpicxx": "apt install libopenmpi-dev",
}


class NoToolkitError(LitCudaError):
    """NVIDIA's wheels would cure it."""


@dataclass(frozen=True)
class Toolkit:
    nvcc: str
    version: str

    @property
    def release(self) -> tuple[int, int]:
        major, minor, _ = self.version.split(".")
        return int(major), int(minor)

    def serves(self, gpu: Gpu | None) -> bool:
        """Without a GPU, programs run on the CPU device, which takes CUDA 13."""
        if gpu is None:
            return self.release[0] == WHEELS_MAJOR
        return self.release >= (12, 4) and self.release[0] <= gpu.newest_cuda


def find_program(name: str) -> str:
    """Prefers what was installed beside litcuda, so its environment need not be activated."""
    if found := shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name):
        return found
    raise LitCudaError(f"{name} is missing; install it with `{INSTALL[name]}`")


def describe(nvcc: str) -> Toolkit:
    if version := re.search(r", V(\d+\.\d+\.\d+)", capture([nvcc, "--version"], 60).output):
        return Toolkit(nvcc, version[1])
    raise LitCudaError(f"{nvcc} does not answer `--version` as nvcc does")


def find_toolkit(gpu: Gpu | None) -> Toolkit:
    """`CUDACXX` or the nvcc on PATH if it suits the device, and else NVIDIA's wheels."""
    find_program("g++")
    if gpu and gpu.capability < 75:
        raise LitCudaError(f"the {gpu.card} is older than sm_75; use `--device cpu`")
    nvcc = os.environ.get("CUDACXX") or shutil.which("nvcc")
    has_wheels = (WHEELS / "bin" / "nvcc").is_file()
    if has_wheels and nvcc == str(Path(sys.executable).with_name("nvcc")):
        nvcc = None  # a wrapper for the wheels: builds must not depend on whether it is on PATH
    found = describe(nvcc) if nvcc else None
    if found and found.serves(gpu):
        return found
    seen = f"{found.nvcc} is CUDA {found.version}" if found else "nvcc is not on PATH"
    if gpu and gpu.newest_cuda < WHEELS_MAJOR:
        raise LitCudaError(
            f"{seen}, and driver {gpu.driver} runs nothing newer than CUDA {gpu.newest_cuda}. "
            "Install a CUDA 12 toolkit from 12.4 on, update the driver, or use `--device cpu`."
        )
    if not has_wheels:
        raise NoToolkitError(f"{seen}; install CUDA 13, or `pip install 'litcuda[toolkit]'`")
    _add_links(WHEELS)
    return describe(str(WHEELS / "bin" / "nvcc"))


def _add_links(root: Path) -> None:
    """Wheels cannot hold the symbolic links that nvcc and the linker look for."""
    links = {root / "lib64": "lib"}
    for library in (root / "lib").glob("*.so.*"):
        links[library.with_name(library.name.partition(".so.")[0] + ".so")] = library.name
    for link, target in links.items():
        if not link.exists():
            link.symlink_to(target)


def architecture_flags(architecture: str) -> list[str]:
    """Machine code, so that ptxas judges the kernels, and PTX, which the CPU device runs."""
    ptx = "" if architecture.endswith("a") else f",compute_{architecture}"
    return [f"-gencode=arch=compute_{architecture},code=[sm_{architecture}{ptx}]"]
