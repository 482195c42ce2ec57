"""Runs Doxygen and Sphinx, and replaces the site only with a whole new one."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

from litcuda.errors import LitCudaError
from litcuda.process import LIBC, call
from litcuda.toolkit import find_program

AT_FDCWD, RENAME_EXCHANGE = -100, 2


def publish(work: Path, source: Path, config: Path, site: Path, doxyfile: Path | None) -> None:
    if doxyfile:
        _run_doxygen(doxyfile, work / "doxygen")
    doctrees, draft = work / "doctrees", site.with_name(f".{site.name}.draft")
    # Sphinx warns about a page only when it reads it, so a failed build's cache would pass.
    trusted = work / "doctrees.trusted"
    if not trusted.exists():
        shutil.rmtree(doctrees, ignore_errors=True)
    trusted.unlink(missing_ok=True)
    shutil.rmtree(draft, ignore_errors=True)
    sphinx = [sys.executable, "-m", "sphinx", "-b", "html", "-q", "-W", "--keep-going", "-a"]
    environment = {"LITCUDA_WORK": str(work), "PYTHONDONTWRITEBYTECODE": "1"}
    paths: list[str | Path] = ["-c", config, "-d", doctrees, source, draft]
    if call([*sphinx, *paths], env=os.environ | environment):
        raise LitCudaError("Sphinx found the problems above")
    trusted.touch()
    _write_depfile(work, site / "results.json")
    _replace(site, draft)


def _run_doxygen(doxyfile: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    settings = doxyfile.read_bytes() + f'\nOUTPUT_DIRECTORY = "{output}"\n'.encode()
    if subprocess.run([find_program("doxygen"), "-"], input=settings, check=False).returncode:
        raise LitCudaError("Doxygen found the problems above")


def _write_depfile(work: Path, output: Path) -> None:
    """Tells Ninja about the files that pages include from outside the docs folder."""
    read = (work / "pages.read").read_text(encoding="utf-8").splitlines()
    paths = [str(output), *(path for path in read if not Path(path).is_relative_to(work))]
    first, *rest = (p.replace("$", "$$").replace("#", "\\#").replace(" ", "\\ ") for p in paths)
    (work / "site.d").write_text(f"{first}: {' '.join(rest)}\n", encoding="utf-8")


def _replace(site: Path, draft: Path) -> None:
    """Swaps the two in one step, where the file system can."""
    site.mkdir(exist_ok=True)
    if LIBC.renameat2(
        AT_FDCWD, bytes(draft), AT_FDCWD, bytes(site), ctypes.c_uint(RENAME_EXCHANGE)
    ):
        shutil.rmtree(site)  # NFS and Windows drives cannot
        draft.rename(site)
    shutil.rmtree(draft, ignore_errors=True)
