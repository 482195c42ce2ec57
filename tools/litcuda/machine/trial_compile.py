"""Finds out whether an nvcc gets on with this machine's g++ and glibc, and remembers it."""

import contextlib
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from litcuda.base.contents import digest
from litcuda.base.files import cache_folder, write_if_changed
from litcuda.base.processes import capture

SOURCE = "#include <cmath>\n#include <string>\n__global__ void kernel() {}\n"
SETTINGS = ["CUDAFLAGS", "CUDAHOSTCXX", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS"]
# Not a "fatal error", such as a missing header or a full disk, which may be gone next time.
DIAGNOSTIC = re.compile(r"^.*[\d)]: error: .*", re.MULTILINE)


def compile_error(nvcc: str, version: str) -> str:
    """The first error in a file that any sound toolkit compiles, or nothing."""
    verdict = cache_folder() / "trial-compiles" / _identity(nvcc, version)
    with contextlib.suppress(OSError):
        return verdict.read_text(encoding="utf-8")
    flags = shlex.split(os.environ.get("CUDAFLAGS", ""))
    if host_compiler := os.environ.get("CUDAHOSTCXX"):
        flags += ["-ccbin", host_compiler]
    with tempfile.TemporaryDirectory(prefix="litcuda-") as scratch:
        Path(scratch, "trial.cu").write_text(SOURCE, encoding="utf-8")
        command = [nvcc, "-std=c++17", *flags, "-c", "trial.cu"]
        trial = capture(command, 600, Path(scratch), {"LC_ALL": "C"})
    error = ""
    if trial.status:
        if not (diagnostic := DIAGNOSTIC.search(trial.errors)):
            return trial.errors.strip() or f"it {trial.cause}"
        error = diagnostic[0]
    with contextlib.suppress(OSError):  # a compute node's home may be read-only
        write_if_changed(verdict, error)
    return error


def _identity(nvcc: str, version: str) -> str:
    settings = {name: os.environ.get(name, "") for name in SETTINGS}
    names = [nvcc, "gcc", "g++", settings["CUDAHOSTCXX"], settings["NVCC_CCBIN"]]
    programs = [Path(found).resolve() for found in map(shutil.which, names) if found]
    states = [(str(program), program.stat().st_mtime_ns) for program in programs]
    return digest(f"{version} {os.confstr('CS_GNU_LIBC_VERSION')} {settings} {states}".encode())
