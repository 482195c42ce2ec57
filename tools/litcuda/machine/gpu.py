"""Asks the NVIDIA driver which GPU is present."""

import ctypes
import json
import shlex
import shutil
import subprocess
from dataclasses import dataclass

from litcuda.base.errors import LitCudaError
from litcuda.base.package import LITCUDA
from litcuda.base.processes import capture

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # CUdevice_attribute


@dataclass(frozen=True)
class Gpu:
    card: str
    capability: int
    """80 for sm_80."""
    driver: str
    newest_cuda: int
    """The newest major version of the toolkit that the driver runs."""


def find_gpu(device: str, launcher: str = "") -> Gpu | None:
    """The GPU that runs will get. Behind a launcher it may be on another machine."""
    if device == "cpu":
        return None
    probe = capture([*shlex.split(launcher), *LITCUDA, "step", "probe"], timeout=3600)
    answers = [row for row in probe.output.splitlines() if row.startswith(("{", "null"))]
    if probe.status or not answers:
        raise LitCudaError(f"looking for a GPU failed: it {probe.cause}\n{probe.errors}".strip())
    if found := json.loads(answers[-1]):
        return Gpu(**found)
    if device == "gpu":
        raise LitCudaError("no GPU found: this needs an NVIDIA card and its driver (libcuda.so.1)")
    return None


def ask_driver() -> Gpu | None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, major, minor, version = (ctypes.c_int() for _ in range(4))
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), CAPABILITY_MINOR, device)
    driver.cuDriverGetVersion(ctypes.byref(version))
    capability = major.value * 10 + minor.value
    return Gpu(name.value.decode(), capability, _driver_release(), version.value // 1000)


def _driver_release() -> str:
    if not shutil.which("nvidia-smi"):
        return "unknown"
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"]
    return subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()
