"""Builds a Rust companion from a copy of its files, so that Cargo writes nothing among them.

Cargo decides what to compile again, but by modification times, and it takes a registry's crates
and the linker's libraries on trust. So what it used is noted by content, and if any of that has
changed, it starts afresh.
"""

import contextlib
import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from litcuda.base.contents import Contents, digest, next_tick, now, saved_between
from litcuda.base.errors import LitCudaError
from litcuda.base.files import cache_folder, write_if_changed
from litcuda.machine import usage
from litcuda.machine.cargo import Cargo
from litcuda.machine.toolkit import Toolkit
from litcuda.source.cargo_project import MAIN, MANIFEST, manifest_of, project_files

WORKSPACE = re.compile(rb"^\s*\[workspace[].]", re.MULTILINE)
MOST_PASSES = 3


class CargoError(LitCudaError):
    def __init__(self, source: Path, lines: list[str]) -> None:
        super().__init__("\n    ".join([f"{source}: does not compile", *lines]))
        self.lines = lines


class CargoTree:
    def __init__(self, source: Path, folder: Path, toolkit: Toolkit) -> None:
        self.source, self.folder = source, folder
        self.project, self.target = folder / "project", folder / "target"
        self.program = folder / "program" / source.stem
        self.cargo = Cargo(self.project, toolkit)
        self._used = folder / "used.json"

    @staticmethod
    def in_cache(source: Path, toolkit: Toolkit) -> "CargoTree":
        """For a companion that is built outside any project's build."""
        source = source.absolute()
        return CargoTree(source, cache_folder() / "cargo" / digest(bytes(source))[:32], toolkit)

    def copy_sources(self) -> None:
        files = {name: path.read_bytes() for name, path in project_files(self.source).items()}
        if not WORKSPACE.search(
            files[MANIFEST]
        ):  # or Cargo would look for one in the folders above
            files[MANIFEST] += b"\n[workspace]\n"
        for path in sorted(self.project.rglob("*"), reverse=True):
            if path.is_dir():
                with contextlib.suppress(OSError):
                    path.rmdir()
            elif path.relative_to(self.project).as_posix() not in files:
                path.unlink()
        for name, data in files.items():
            write_if_changed(self.project / name, data)

    def prepare(self) -> None:
        """For a command that names this companion: Cargo and rustup may download what they lack."""
        self.copy_sources()
        if self.cargo.obstacle():
            replace(self.cargo, online=True).ask("cargo", "tree", "--depth=0")
            self.cargo = replace(self.cargo)
            if obstacle := self.cargo.obstacle():
                raise LitCudaError(f"{self.source} cannot be built here: it needs {obstacle}")

    def build(self, watch: Path) -> None:
        """Leaves `program`, with the device watch linked in, or raises and leaves none."""
        try:
            if not any(self._build(watch) for _ in range(MOST_PASSES)):
                raise CargoError(self.source, ["what it is built from keeps changing"])
        except CargoError:
            self.program.unlink(missing_ok=True)
            raise

    def _build(self, watch: Path) -> bool:
        """False if a file was saved while Cargo read it."""
        start, contents = next_tick(self.folder), Contents(self.folder / "contents.json")
        try:
            used = json.loads(self._used.read_bytes())
            is_current = all(contents[path] == noted for path, noted in used.items())
        except (OSError, ValueError):
            is_current = False
        if not is_current:
            print(f"litcuda: building {self.source.name} with Cargo", file=sys.stderr, flush=True)
            shutil.rmtree(self.target, ignore_errors=True)
        self._used.unlink(missing_ok=True)  # a build that is killed has not said what it used

        linked = self.target / "linked"
        for_linker = [watch, "-lstdc++", "-lc", "-Xlinker", f"--dependency-file={linked}"]
        words = ["rustc", "--release", f"--target-dir={self.target}", *self._binary()]
        words += ["--message-format=json-render-diagnostics", "--"]
        built = self.cargo.ask("cargo", *words, *(f"-Clink-arg={word}" for word in for_linker))
        lines = (line for line in built.output.splitlines() if line.startswith('{"reason"'))
        messages = [] if built.overrun else list(map(json.loads, lines))
        files = self._files_used(messages, linked)
        if saved_between(files, start, now(self.folder)):
            return False
        contents.forget(lambda _: True)
        write_if_changed(self._used, json.dumps({path: contents[path] for path in files}))
        contents.save()
        if built.status or built.overrun:
            raise self._failure(built.overrun or built.errors)
        executable = Path(next(one["executable"] for one in messages if one.get("executable")))
        self._require_self_contained(executable.with_name(f"{executable.name}.d"))
        write_if_changed(self.program, executable.read_bytes())
        self.program.chmod(0o755)
        return True

    def _binary(self) -> list[str]:
        targets = (self.cargo.package or {}).get("targets", [])
        main = (self.project / MAIN).resolve()
        return [
            f"--bin={one['name']}" for one in targets if Path(one["src_path"]).resolve() == main
        ]

    def _files_used(self, messages: list[dict[str, Any]], linked: Path) -> list[str]:
        """Outside this tree. The copies inside it always have the times that Cargo expects."""
        files = [one["manifest_path"] for one in messages if "manifest_path" in one]
        files += [
            path for rules in self.target.rglob("*.d") for path in usage.compiled_files(rules)
        ]
        files += usage.linked_files(linked) if linked.exists() else []
        return sorted(self._outside(files))

    def _outside(self, files: list[str]) -> set[str]:
        paths = {os.path.normpath(self.project / path) for path in files}
        inside = (f"{self.folder}/", f"{self.folder.resolve()}/")
        return {path for path in paths if not path.startswith(inside) and os.path.isfile(path)}

    def _require_self_contained(self, rules: Path) -> None:
        """Only then do its fingerprint and its download hold all of it."""
        installed = ("/usr/", f"{self.cargo.toolkit_folder}/")
        for path in sorted(self._outside(usage.compiled_files(rules))):
            if not path.startswith(installed):
                folder = manifest_of(self.source).parent
                raise CargoError(self.source, [f"it reads {path}; link that into {folder}"])

    def _failure(self, log: str) -> CargoError:
        """Names the real files in place of their copies."""
        log = log.replace(f"{self.project}/", "").replace(f"--> {MAIN}:", f"--> {self.source}:")
        # A build script that runs the compiler has its errors last, and indented.
        first = re.search(r"^ +error", log, re.MULTILINE) or re.search(r"^error", log, re.MULTILINE)
        lines = log[first.start() if first else 0 :].strip().splitlines()
        return CargoError(self.source, lines[:100])
