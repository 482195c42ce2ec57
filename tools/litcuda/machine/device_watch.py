"""Builds `device_watch.cpp`, and reads what it and the CPU device report of a run."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from litcuda.base.contents import digest
from litcuda.base.errors import LitCudaError
from litcuda.base.processes import capture
from litcuda.machine.toolkit import find_program

SOURCE = Path(__file__).with_suffix(".cpp")
FAULT_STATUS = 70


@dataclass(frozen=True)
class Fault:
    kind: str
    message: str
    """The whole report, which begins with the kind."""
    printed: bool = False
    """Whether the program's standard error holds it already."""


def object_in(folder: Path) -> Path:
    return folder / f"device_watch-{digest(SOURCE.read_bytes())[:16]}.o"


def build(folder: Path) -> Path:
    if not (built := object_in(folder)).exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = built.with_suffix(f".{uuid.uuid4().hex}")
        flags = ["-std=c++17", "-O1", "-fPIC", "-fno-exceptions", "-c"]
        if (step := capture([find_program("g++"), *flags, SOURCE, "-o", partial], 600)).status:
            raise LitCudaError(f"{SOURCE} does not compile:\n{step.errors}")
        partial.replace(built)
    return built


def environment(folder: Path) -> dict[str, str]:
    """Inside `sbatch --export=NONE`, srun would drop the folder, and a fault would go unseen."""
    return {"LITCUDA_WATCH": str(folder), "SLURM_EXPORT_ENV": "ALL"}


def fault_in(folder: Path) -> Fault | None:
    """What stopped the CPU device, or else a failure that some process left unhandled."""
    for path in [*sorted(folder.glob("stopped.*")), *sorted(folder.glob("unhandled.*"))]:
        if message := path.read_text(encoding="utf-8", errors="replace").strip():
            return Fault(message.partition("\n")[0], message, printed=path.stem == "stopped")
    return None
