"""Builds the CPU device once for each installation and toolkit, and points programs at it."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from litcuda.base.contents import Contents, digest
from litcuda.base.errors import LitCudaError
from litcuda.base.files import cache_folder, locked, write_if_changed
from litcuda.base.package import PACKAGE
from litcuda.base.processes import capture, started
from litcuda.machine.toolkit import Toolkit, find_program
from litcuda.source.run_settings import Run

SOURCES = (PACKAGE / "cpu_device").resolve()
IDLE = re.compile(rb"ninja: (Entering|no work)|.*Re-checking globbed")


def library_folder(toolkit: Toolkit) -> Path:
    if prebuilt := os.environ.get("LITCUDA_CPU_DEVICE"):
        return Path(prebuilt)
    return cache_folder() / f"cpu-device-{digest(f'{SOURCES} {toolkit}'.encode())[:16]}" / "lib"


def build(toolkit: Toolkit) -> Path:
    """Brings the libraries up to date, and returns their folder."""
    libraries = library_folder(toolkit)
    if os.environ.get("LITCUDA_CPU_DEVICE"):
        if not any(libraries.glob("libcudart.so.*")):
            raise LitCudaError(f"LITCUDA_CPU_DEVICE: {libraries} holds no libcudart.so")
        return libraries
    with locked(folder := libraries.parent):
        contents, inventory = Contents(folder / ".contents"), folder / ".inventory"
        is_known = _remove_damaged(inventory, contents)
        is_left_over = not is_known and any(_files_in(folder))
        try:
            _make(folder, toolkit)
        except LitCudaError:
            if not is_left_over:
                raise
            _empty(folder)
            _make(folder, toolkit)
        contents.forget(lambda _: True)
        write_if_changed(
            inventory, json.dumps({path: contents[path] for path in _files_in(folder)})
        )
        contents.save()
    return libraries


def _files_in(folder: Path) -> list[str]:
    """The hidden ones are ours and Ninja's, which mends its own."""
    return sorted(str(path) for path in folder.rglob("[!.]*") if not path.is_dir())


def _remove_damaged(inventory: Path, contents: Contents) -> bool:
    """Deletes what differs from the last good build. False if there is no list of that."""
    try:
        damaged = [p for p, was in json.loads(inventory.read_bytes()).items() if contents[p] != was]
    except (OSError, ValueError):
        damaged = [str(path) for path in inventory.with_name("lib").glob("*")]
        inventory.unlink(missing_ok=True)
    for path in damaged:
        Path(path).unlink(missing_ok=True)
    if any(not re.search(r"\.(o|a|so[.\d]*)$", path) for path in damaged):
        inventory.with_name("build.ninja").unlink(missing_ok=True)  # CMake makes the others
    return inventory.exists()


def _empty(folder: Path) -> None:
    for path in set(folder.iterdir()) - {folder / ".lock"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _make(folder: Path, toolkit: Toolkit) -> None:
    ninja = find_program("ninja")
    if not (folder / "build.ninja").exists():
        configure = [find_program("cmake"), "--fresh", "-GNinja", f"-S{SOURCES}", f"-B{folder}"]
        configure += [f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}"]
        if (step := capture(configure, timeout=3600)).status:
            raise LitCudaError(f"building the CPU device failed:\n{step.errors}")
    _run_ninja([ninja, "-C", str(folder)])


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
