"""A Rust companion's program, built on one machine to be recorded on another that has no Rust."""

import json
import shutil
from pathlib import Path

from litcuda.base.contents import digest
from litcuda.base.errors import LitCudaError
from litcuda.base.files import write_if_changed


def pack(program: Path, fingerprint: str, folder: Path) -> Path:
    """The label ties the program's bytes to the code that they were built from."""
    data = program.read_bytes()
    packed = folder / f"{program.name}-{fingerprint[:16]}"
    write_if_changed(packed, data)
    label = {"fingerprint": fingerprint, "sha256": digest(data)}
    write_if_changed(_label_of(packed), json.dumps(label, indent=1) + "\n")
    return packed


def unpack(folder: Path, fingerprint: str, program: Path) -> None:
    """Makes `program` from what was packed for exactly this fingerprint."""
    packed = folder / f"{program.name}-{fingerprint[:16]}"
    again = "run `litcuda pack` on this version of the code"
    if not packed.is_file():
        raise LitCudaError(f"{folder} holds no program built from this code; {again}")
    program.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(packed, program)
    try:
        label = json.loads(_label_of(packed).read_bytes())
    except (OSError, ValueError):
        label = None
    if label != {"fingerprint": fingerprint, "sha256": digest(program.read_bytes())}:
        program.unlink()
        raise LitCudaError(f"{packed} does not match {_label_of(packed).name}; {again}")
    program.chmod(0o755)


def _label_of(packed: Path) -> Path:
    return packed.with_name(f"{packed.name}.json")
