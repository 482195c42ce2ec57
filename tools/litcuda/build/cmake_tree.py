"""A CMake build tree: configures it, runs Ninja in it, and keeps the compiler's errors."""

import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.files import require_plain_path, write_if_changed
from litcuda.base.package import PACKAGE
from litcuda.base.processes import capture, started
from litcuda.build.manifest import Manifest
from litcuda.machine.toolkit import Toolkit, find_program

CMAKE_DIR = PACKAGE / "cmake"
FAILED = re.compile(r"FAILED: .*?(litcuda_program_\w+)")
ERROR = re.compile(r"\berror\b|\bfatal\b|undefined reference")


class BuildTree:
    def __init__(self, project: Path, name: str, variables: Sequence[str] = ()) -> None:
        """`variables` are the project's own CMake settings, as `NAME=VALUE`."""
        if not (project / "CMakeLists.txt").is_file():
            raise LitCudaError(f"{project} has no CMakeLists.txt; `litcuda init` makes a project")
        self.project = project.resolve()
        require_plain_path(self.project)
        self.folder = self.project / "build" / name
        self.variables = variables
        self.work = self.folder / "litcuda"
        self.compile_errors: dict[str, list[str]] = {}
        """For each program that did not build, the lines that say why."""

    def configure(self, toolkit: Toolkit, settings: Mapping[str, object]) -> Manifest:
        tools = {
            "CMAKE_CUDA_COMPILER": toolkit.nvcc,
            "CMAKE_MAKE_PROGRAM": find_program("ninja"),
            "LITCUDA_PYTHON": sys.executable,
            "LitCuda_DIR": CMAKE_DIR,
        }
        command = [find_program("cmake"), "-GNinja", f"-S{self.project}", f"-B{self.folder}"]
        command += [f"-D{variable}" for variable in self.variables]
        # CMake strips one pair of quotes, which must not be the value's own.
        command += [f"-D{key}='{value}'" for key, value in {**tools, **settings}.items()]
        # CMake caches what it learnt about the tools, and about where the project is.
        identity = f"{self.project} {tools} {toolkit.version} {shutil.which('mpicxx')}"
        identity += f" {list(self.variables)}"
        stamp = self.folder / "tools.stamp"
        if not stamp.exists() or stamp.read_text(encoding="utf-8") != identity:
            command.append("--fresh")
        configured = capture(command, timeout=3600)
        if configured.status:
            raise LitCudaError(f"CMake could not configure {self.project}:\n{configured.errors}")
        write_if_changed(stamp, identity)
        if not (self.work / "manifest.json").exists():
            raise LitCudaError(f"{self.project}/CMakeLists.txt never calls litcuda_add_examples()")
        return Manifest.load(self.work)

    def build(self, targets: Sequence[str]) -> bool:
        """Shows progress, and goes on after a failure so that every broken example is found."""
        command = [find_program("ninja"), "-C", str(self.folder), "-k", "0", *targets]
        with started(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as ninja:
            assert ninja.stdout
            errors: list[str] = []
            after_failed = False
            for raw in ninja.stdout:
                line = raw.decode(errors="replace").rstrip()
                if after_failed:  # the command line, which is long and tells a reader nothing
                    after_failed = False
                    continue
                after_failed = line.startswith("FAILED: ")
                if failed := FAILED.match(line):
                    errors = self.compile_errors.setdefault(failed[1], [])
                elif after_failed or line.startswith("["):
                    errors = []
                elif ERROR.search(line):
                    errors.append(line)
                if not after_failed:
                    print(line, file=sys.stderr, flush=True)
            return ninja.wait() == 0
