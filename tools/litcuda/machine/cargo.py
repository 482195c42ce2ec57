"""Finds Cargo, and asks whether this machine's Rust can build a project."""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from litcuda.base.processes import Exit, capture
from litcuda.machine.toolkit import Toolkit

RUST_VERSION = re.compile(r"""^\s*rust-version\s*=\s*["']([\d.]+)["']""", re.MULTILINE)
WANTS_SOURCE = re.compile(r"""^[^#\n]*["']rust-src["']""", re.MULTILINE)
MISSING_CRATE = re.compile(r"(?:named|requirement|download|name:) `([\w-]+)")


def find_rust_program(name: str) -> str | None:
    """The variable `CARGO` or `RUSTC`; else the one beside litcuda; else the one on PATH."""
    if chosen := os.environ.get(name.upper()):
        return shutil.which(chosen)
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)


def _version(text: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", text)), 0, 0, 0][:3]


def _needs(package: dict[str, Any] | None) -> dict[str, Any]:
    """`[package.metadata.litcuda]`."""
    table = (package and package["metadata"]) or {}
    needs = table.get("litcuda") if isinstance(table, dict) else None
    return needs if isinstance(needs, dict) else {}


@dataclass(frozen=True)
class Cargo:
    """One look at a project. Take another after its manifest has changed."""

    project: Path
    toolkit: Toolkit
    online: bool = False

    @property
    def environment(self) -> dict[str, str]:
        variables = {"CUDA_HOME": str(self.toolkit_folder), "CARGO_TERM_COLOR": "never"}
        offline = {"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0"}
        return variables if self.online else variables | offline

    @property
    def toolkit_folder(self) -> Path:
        return Path(self.toolkit.nvcc).resolve().parent.parent

    def ask(self, name: str, *words: str) -> Exit:
        if not (program := find_rust_program(name)):
            return Exit(127, "", f"{name} is missing")
        return capture([program, *words], 3600, self.project, self.environment)

    @cached_property
    def package(self) -> dict[str, Any] | None:
        """What the manifest says. None if it is broken, which a build will explain."""
        said = self.ask("cargo", "metadata", "--no-deps", "--format-version=1")
        packages = [] if said.status else json.loads(said.output)["packages"]
        manifest = self.project / "Cargo.toml"
        return next((one for one in packages if manifest.samefile(one["manifest_path"])), None)

    @property
    def needs_gpu(self) -> bool:
        return _needs(self.package).get("gpu") is True

    def obstacle(self) -> str:
        """What this machine lacks. A fault of the project's own is left for its build to find."""
        rustc = self.ask("rustc", "--version")
        if rustc.status or not find_rust_program("cargo"):
            return "Rust"
        # Read here, since an old Cargo cannot read a new manifest.
        wanted = RUST_VERSION.search(self._text("Cargo.toml"))
        if wanted and _version(wanted[1]) > _version(rustc.output):
            return f"Rust {wanted[1]}"
        if not (package := self.package):
            return ""
        if WANTS_SOURCE.search(self._text("rust-toolchain.toml")):
            sysroot = Path(self.ask("rustc", "--print=sysroot").output.strip())
            if not (sysroot / "lib/rustlib/src/rust/library").is_dir():
                return "Rust's own source (rust-src)"
        cuda = str(_needs(package).get("cuda", ""))
        if _version(cuda) > _version(self.toolkit.version):
            return f"CUDA {cuda}"
        return self._missing_crate(package["dependencies"])

    def _missing_crate(self, dependencies: list[dict[str, Any]]) -> str:
        folders = [Path(one["path"]) for one in dependencies if "path" in one]
        if not dependencies or not all(map(Path.is_dir, folders)):
            return ""
        if not (resolved := self.ask("cargo", "tree", "--depth=0")).status:
            return ""
        crate = MISSING_CRATE.search(resolved.errors)
        if crate or "offline" in resolved.errors:
            return f"the crate {crate[1]}" if crate else "a crate that is not on this machine"
        return ""

    def _text(self, name: str) -> str:
        path = self.project / name
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
