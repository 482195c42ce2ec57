"""Makes a lesson into a Jupyter notebook that writes, compiles and runs its one file."""

import json

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from litcuda.export.download import build_command, run_command
from litcuda.export.markdown import with_cpp_escaped
from litcuda.run.launch import LOCAL_MPI
from litcuda.source.includes import Sources
from litcuda.source.lesson import Lesson

PREPARE = """\
import os
import shutil
import subprocess

if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode:
    raise SystemExit(
        "This runtime has no GPU. In Colab: Runtime > Change runtime type, and choose a GPU."
    )


def shell(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    print(done.stdout + done.stderr)
    done.check_returncode()"""


def _install(packages: list[str]) -> str:
    names = " ".join(packages)
    install = f"apt-get update -q && apt-get install -qy {names}"
    command = f"dpkg -s {names} >/dev/null 2>&1 || ({install})"
    return f"shell({command!r})"


def notebook(lesson: Lesson, sources: Sources, code: str) -> str:
    run = lesson.runs["main"]
    needs = f"\n\nIt needs: {', '.join(run.needs)}." if run.needs else ""
    # Hosted notebooks run as root, on few cores.
    mpi = f"os.environ.update({json.dumps(LOCAL_MPI, indent=4)})\n" if run.ranks else ""
    title, summary = map(with_cpp_escaped, (lesson.title, lesson.summary))
    cells = [
        new_markdown_cell(f"# {title}\n\n{summary}{needs}", id="title"),
        new_code_cell(PREPARE, id="prepare"),
        *([new_code_cell(_install(sources.packages), id="install")] if sources.packages else []),
        new_code_cell(f'%%writefile "{lesson.path.name}"\n{code}', id="source"),
        new_code_cell(f"shell({build_command(lesson, run, sources)!r})", id="compile"),
        new_code_cell(f"{mpi}shell({run_command(lesson, run)!r})", id="run"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"accelerator": "GPU", "kernelspec": kernel}
    return str(nbformat.writes(new_notebook(cells=cells, metadata=metadata)))
