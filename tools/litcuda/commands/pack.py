"""`litcuda pack`: builds Rust companions here, for `litcuda record` on a machine without Rust."""

import sys
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.files import cache_folder, locked
from litcuda.machine import device_watch
from litcuda.machine.gpu import find_gpu
from litcuda.machine.toolkit import find_toolkit
from litcuda.run.cargo_tree import CargoTree
from litcuda.run.packed_program import pack
from litcuda.source.cargo_project import manifest_of
from litcuda.source.fingerprint import fingerprint
from litcuda.source.includes import scan
from litcuda.source.lesson import read_lesson


def pack_companions(files: Sequence[Path], folder: Path) -> None:
    """A companion goes by its own file or by its lesson's."""
    toolkit = find_toolkit(find_gpu("auto"))
    for file in files:
        source = file.with_suffix(".rs")
        tree = CargoTree.in_cache(source, toolkit)
        with locked(tree.folder):
            built_from = _fingerprint(source)
            tree.prepare()
            tree.build(device_watch.build(cache_folder()))
            if _fingerprint(source) != built_from:
                raise LitCudaError(f"{source} changed while it was built; pack it again")
            print(f"litcuda: packed {pack(tree.program, built_from, folder)}", file=sys.stderr)


def _fingerprint(source: Path) -> str:
    lesson = read_lesson(source.with_suffix(".cu"), source.stem)
    if not ((run := lesson.runs.get("rust")) and run.is_rust):
        needed = f"{source.name} and {manifest_of(source)}"
        raise LitCudaError(f"{lesson.path} has no Rust companion, which takes {needed}")
    return fingerprint(lesson, run, scan([], []))
