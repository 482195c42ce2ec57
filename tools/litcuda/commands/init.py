"""`litcuda init`: a new small project."""

import shutil
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.package import PACKAGE

TEMPLATE = PACKAGE / "template"


def init_project(folder: Path) -> None:
    files = [path.relative_to(TEMPLATE) for path in TEMPLATE.rglob("*") if path.is_file()]
    files = [file for file in files if "__pycache__" not in file.parts]
    if taken := [file for file in files if (folder / file).exists()]:
        raise LitCudaError(f"{folder / taken[0]} exists already; nothing was written")
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TEMPLATE / file, folder / file)
