"""The commands that CMake, Ninja and the set-up script call. They are not for users."""

import argparse
import gc
import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.files import write_if_changed
from litcuda.build.manifest import Manifest
from litcuda.build.plan import Machine, Planner, Project
from litcuda.build.publish import publish
from litcuda.machine import cpu_device
from litcuda.machine.gpu import ask_driver, find_gpu
from litcuda.machine.toolkit import NoToolkitError, describe, find_toolkit
from litcuda.run.job import Job
from litcuda.run.judge import check, run_job
from litcuda.source.run_settings import Run


def run_step(words: Sequence[str]) -> None:
    gc.set_threshold(100_000)  # steps make many tokens and nodes, and little garbage
    match words:
        case ["probe"]:
            gpu = ask_driver()
            print(json.dumps(gpu and asdict(gpu)))
        case ["needs-wheels"]:
            print("yes" if _needs_wheels() else "no")
        case ["nvcc"]:
            print(find_toolkit(find_gpu("auto")).nvcc)
        case ["with-cpu-device", *command]:
            libraries = cpu_device.build(find_toolkit(None))
            os.execve(
                command[0], command, os.environ | cpu_device.environment(libraries, Run(), Path())
            )
        case ["plan", *options]:
            _plan(options)
        case ["problems", work]:
            if problems := Manifest.load(Path(work)).problems:
                raise LitCudaError("\n".join(problems))
        case ["cpu-device", nvcc, work]:
            built = sorted(cpu_device.build(describe(nvcc)).glob("*.so.*"))
            state = [(str(library), library.stat().st_mtime_ns) for library in built]
            write_if_changed(Path(work) / "cpu_device.stamp", str(state))
        case ["check", stamp]:
            check(Job.load(Path(stamp)))
        case ["test", stamp]:
            job = Job.load(Path(stamp))
            print(run_job(job, Path(job.folder) / "ctest").output)
        case ["publish", work, source, config, site, option]:
            doxyfile = option.removeprefix("--doxyfile=")
            paths = Path(work), Path(source), Path(config), Path(site)
            publish(*paths, Path(doxyfile) if doxyfile else None)
        case _:
            raise LitCudaError(f"unknown step: {shlex.join(words)}")


def _needs_wheels() -> bool:
    try:
        find_toolkit(find_gpu("auto"))
    except NoToolkitError:
        return True
    return False


def _is_on(value: str) -> bool:
    return value.upper() in ("1", "ON", "YES", "TRUE", "Y")


def _items(cmake_list: str) -> list[str]:
    return list(filter(None, cmake_list.split(";")))


def _paths(cmake_list: str) -> list[Path]:
    return [Path(item).resolve() for item in _items(cmake_list)]


def _plan(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser()
    for names, kind in [
        ("root work examples records", Path),
        ("nvcc launcher options", str),
        ("strict allow-unverified recording require-checks", _is_on),
        ("folders library-sources", _paths),
        ("library-files library-definitions exclude", _items),
    ]:
        for name in names.split():
            parser.add_argument(f"--{name}", type=kind)  # type: ignore[arg-type]
    parser.add_argument("--device", choices=["auto", "gpu", "cpu"])
    given = parser.parse_args(words)
    project = Project(**{key: getattr(given, key) for key in Project.__annotations__})
    gpu = find_gpu(given.device, given.launcher)
    machine = Machine(describe(given.nvcc), gpu, shlex.split(given.launcher))
    records_needed = "all" if given.strict else "none" if given.allow_unverified else "unrunnable"
    Planner(project, machine, records_needed, given.recording).write()
