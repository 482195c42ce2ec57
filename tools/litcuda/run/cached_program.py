"""Compiles a program outside CMake, and not again while all that went into it is the same."""

import contextlib
import json
import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.contents import Contents, digest_of, next_tick, now, saved_between
from litcuda.base.errors import LitCudaError
from litcuda.base.files import cache_folder, locked, write_if_changed
from litcuda.base.processes import call
from litcuda.machine import usage
from litcuda.machine.nvcc import for_linker, library_folder

KEPT_SECONDS = 30 * 24 * 3600


def compile_into(program: Path, command: Sequence[str]) -> bool:
    """`command` is nvcc's, less `-o`. Returns whether it compiles."""
    programs = cache_folder() / "programs"
    folder = programs / digest_of(os.getcwd(), command)[:32]
    with locked(folder):
        cached = CachedProgram(folder, command)
        if not cached.is_current():
            _remove_unused(programs)
            if not cached.compile():
                return False
        cached.contents.save()
        shutil.copy(cached.program, program)
    return True


class CachedProgram:
    def __init__(self, folder: Path, command: Sequence[str]) -> None:
        self.folder, self.command = folder, command
        self.words = usage.spelled_out(command, Path.cwd())
        self.program, self.seal = folder / "program", folder / "seal.json"
        self.contents = Contents(folder / "contents.json")

    def is_current(self) -> bool:
        try:
            compiled, others, key = json.loads(self.seal.read_bytes())
        except (OSError, ValueError):
            return False
        return bool(key == self._key(compiled, others))

    def compile(self) -> bool:
        read, linked = self.folder / "read.d", self.folder / "linked.d"
        for stale in (self.seal, read, linked):
            stale.unlink(missing_ok=True)
        # nvcc's own -MD takes one source only. This makes g++ list the headers of every pass, and
        # cannot hold a space, which the name of an open file never has.
        with read.open("w") as listing:
            listed = {"SUNPRO_DEPENDENCIES": f"/proc/{os.getpid()}/fd/{listing.fileno()}"}
            command = [*self.command, *for_linker(f"--dependency-file={linked}")]
            start = next_tick(self.folder)
            if call([*command, "-o", self.program], stdout=sys.stderr, env=os.environ | listed):
                return False
        if not linked.exists():
            raise LitCudaError("with these flags nvcc links no program")
        compiled = _lasting(usage.compiled_files(read))
        others = _lasting([*usage.linked_files(linked), *usage.named_files(self.words)])
        self.contents.forget(lambda _: True)
        key = self._key(compiled, others)
        if compiled and not saved_between([*compiled, *others], start, now(self.folder)):
            write_if_changed(self.seal, json.dumps([compiled, others, key]))
        return True

    def _key(self, compiled: list[str], others: list[str]) -> str:
        sources = [path for path in others if path.endswith((".cu", ".cpp", ".cc", ".cxx", ".c"))]
        read = [*compiled, *sources]
        folders = usage.include_folders(self.words, Path.cwd()) + usage.header_folders(read)
        rivals = usage.Rivals().of(read, folders, f"{library_folder(self.command[0]).parent}/")
        contents = [self.contents[path] for path in [*compiled, *others, str(self.program)]]
        return digest_of(usage.tool_environment(), rivals, contents)


def _lasting(paths: Sequence[str]) -> list[str]:
    """Not nvcc's temporary files."""
    return [os.path.join(os.getcwd(), path) for path in paths if "/tmpxft_" not in path]


def _remove_unused(programs: Path) -> None:
    for lock in programs.glob("*/.lock"):
        with contextlib.suppress(FileNotFoundError):  # another run may be doing the same
            if lock.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(lock.parent)
