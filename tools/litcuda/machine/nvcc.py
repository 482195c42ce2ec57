"""The one place that makes an nvcc command: a reader's, `litcuda run`'s, and CMake's."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

STANDARD, OPTIMISED = "-std=c++17", "-O3"
# Goes after a project's own flags: whatever its build type, examples are fast and keep `assert`.
CHECKED_BUILD = [OPTIMISED, "-UNDEBUG"]
ARCHITECTURE = ("-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code")
HAND_ON = ("-Xptxas", "--ptxas-options", "-Xnvlink", "-Xlinker")
RUNTIME = ("-cudart", "--cudart")


@dataclass(frozen=True)
class Target:
    """What device code is compiled for."""

    architectures: Sequence[str]
    """Such as `80` and `90a`."""
    cpu_device: bool

    @property
    def flags(self) -> list[str]:
        """Machine code, so that ptxas judges the kernels, and PTX, which the CPU device runs."""
        flags = [_machine_code(name) for name in self.architectures]
        flags += [
            f"-gencode=arch=compute_{name},code=compute_{name}"
            for name in self.architectures
            if not name.endswith("a")
        ]
        return [*flags, "-lineinfo", *(["--no-compress"] if self.cpu_device else [])]


def _machine_code(architecture: str) -> str:
    return f"-gencode=arch=compute_{architecture},code=sm_{architecture}"


def readers_command(
    source: Path, needed: str, flags: Sequence[str], libraries: Sequence[str], mpi: bool
) -> list[str]:
    """What a page tells a reader with a GPU to type. `needed` is the run's architecture, if any."""
    architecture = _machine_code(needed) if needed.endswith("a") else "-arch=native"
    words = ["nvcc", STANDARD, OPTIMISED, architecture, *(["-ccbin", "mpicxx"] if mpi else [])]
    return [*words, *flags, source.name, "-o", source.stem, *(f"-l{name}" for name in libraries)]


def program_command(
    nvcc: str,
    sources: Sequence[Path],
    target: Target,
    watch: Path,
    flags: Sequence[str] = (),
    libraries: Sequence[str] = (),
    host_compiler: str = "",
) -> list[str]:
    """Compiles and links in one go, less `-o`. A standard or a level in `flags` replaces ours."""
    command = [nvcc, *target.flags, "-cudart", "shared"]
    own = [flag for before, flag in zip(["", *flags], flags, strict=False) if before not in HAND_ON]
    for default, given in [(STANDARD, "--?std"), (OPTIMISED, "-O|--optimize")]:
        command += [] if any(re.match(given, flag) for flag in own) else [default]
    command += ["-ccbin", host_compiler] if host_compiler else []
    shared = [path for path in sources if ".so" in path.suffixes]
    search = [*_search(nvcc), *(f"-rpath={path.absolute().parent}" for path in shared)]
    command += [word for option in [str(watch), *search] for word in for_linker(option)]
    command += [os.path.join(".", source) for source in sources]
    return [*command, *_without(RUNTIME, flags), *(f"-l{name}" for name in libraries)]


def for_linker(option: str) -> list[str]:
    return ["-Xlinker", f'"{option}"']  # nvcc pastes it into a shell command


def retargeted(command: Sequence[str], target: Target, replace: bool) -> list[str]:
    """CMake's nvcc command, for `target` too or, with `replace`, for it alone."""
    return [*(_without(ARCHITECTURE, command) if replace else command), *target.flags]


def relinked(command: Sequence[str], nvcc: str, objects: Sequence[str]) -> list[str]:
    """CMake's link command with the shared runtime, the one that the CPU device can stand in for.

    It comes before the project's libraries, so the linker takes nothing from a static runtime.
    """
    runtime = ["-Wl,--push-state,--no-as-needed,-Bdynamic", "-lcudart", "-Wl,--pop-state"]
    output = command.index("-o")
    search = [word for option in _search(nvcc) for word in ("-Xlinker", option)]
    ours = [*objects, *runtime]
    return [*command[:output], *ours, *command[output:], f"-L{library_folder(nvcc)}", *search]


def library_folder(nvcc: str) -> Path:
    return Path(nvcc).resolve().parent.parent / "lib64"


def _search(nvcc: str) -> list[str]:
    """An old-style RPATH would win over LD_LIBRARY_PATH, and bypass the CPU device."""
    return ["--enable-new-dtags", f"-rpath={library_folder(nvcc)}"]


def _without(options: Sequence[str], words: Sequence[str]) -> list[str]:
    """Drops both `OPTION=VALUE` and `OPTION VALUE`."""
    kept = []
    rest = iter(words)
    for word in rest:
        if word in options:
            next(rest, None)
        elif word.partition("=")[0] not in options:
            kept.append(word)
    return kept
