"""`litcuda run`: compiles and runs one CUDA file, annotated or not."""

import json
import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.processes import call
from litcuda.machine import cpu_device
from litcuda.machine.gpu import Gpu, find_gpu
from litcuda.machine.toolkit import Toolkit, architecture_flags, find_program, find_toolkit
from litcuda.results.traffic import traffic_table
from litcuda.run.judge import mpi_start
from litcuda.run.placement import Placement, place
from litcuda.source.includes import scan
from litcuda.source.lesson import read_runs
from litcuda.source.run_settings import Run


def choose_run(path: Path, name: str) -> Run:
    runs = read_runs(path)
    if name not in runs:
        raise LitCudaError(f"{path} has no run `{name}`; it has {', '.join(runs)}")
    return runs[name]


def run_file(path: Path, run: Run, folders: Sequence[Path], device: str, launcher: str) -> int:
    gpu = find_gpu("cpu" if run.device == "cpu" else device, launcher)
    toolkit = find_toolkit(gpu)
    placed = _placed(path, run, gpu, toolkit)
    # Not /tmp: a launcher may start the program on another machine.
    parent = Path.cwd() if launcher else None
    with tempfile.TemporaryDirectory(prefix="litcuda-", dir=parent) as scratch:
        program, profile = Path(scratch) / path.stem, Path(scratch) / "profile.jsonl"
        if run.is_companion:
            return call(
                [*shlex.split(launcher), sys.executable, path.with_suffix(".py"), *run.args]
            )
        command = compile_command(path, run, folders, toolkit, placed)
        if call([*command, "-o", program], stdout=sys.stderr):
            raise LitCudaError(f"{path} does not compile")
        start, environment = mpi_start(run.ranks)
        if gpu:
            start = [*shlex.split(launcher), *start]
        else:
            environment |= cpu_device.environment(cpu_device.build(toolkit), run, profile)
        print(f"litcuda: running on the {gpu.card if gpu else 'CPU device'}", file=sys.stderr)
        status = call([*start, program, *run.args], env=os.environ | environment)
        if run.profile and profile.exists():
            rows = map(json.loads, profile.read_text(encoding="utf-8").splitlines())
            print(traffic_table(list(rows)), file=sys.stderr)
    return status if status >= 0 else 128 - status


def _placed(path: Path, run: Run, gpu: Gpu | None, toolkit: Toolkit) -> Placement:
    source = path.with_suffix(".py") if run.is_companion else path
    placed = place(run, source, gpu, toolkit, recording=False)
    if placed.obstacle:
        raise LitCudaError(f"{source} cannot run here: it needs {placed.obstacle}")
    return placed


def compile_command(
    path: Path, run: Run, folders: Sequence[Path], toolkit: Toolkit, placed: Placement
) -> list[str]:
    """Headers come from `folders`, and from the nearest `snippets` folder above the file."""
    nearby = (parent / "snippets" for parent in path.resolve().parents)
    folders = [*folders, *[folder for folder in nearby if folder.is_dir()][:1]]
    sources = scan([path], folders)
    libraries = Path(toolkit.nvcc).resolve().parent.parent / "lib64"
    command = [toolkit.nvcc, "-std=c++17", "-O3", *architecture_flags(placed.architecture)]
    command += cpu_device.NVCC_FLAGS if placed.where == "cpu" else ["-lineinfo"]
    command += ["-Xlinker", "--enable-new-dtags", "-Xlinker", f"-rpath={libraries}"]
    command += ["-ccbin", find_program("mpicxx")] if sources.uses_mpi else []
    command += [*run.compile_flags, *(f"-I{folder}" for folder in folders)]
    return [*command, os.path.join(".", path), *(f"-l{name}" for name in sources.libraries)]
