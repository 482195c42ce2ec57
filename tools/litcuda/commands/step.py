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
from litcuda.base.processes import call
from litcuda.build.cmake_tree import DRIVEN, BuildTree
from litcuda.build.examples import Examples, until_settled
from litcuda.build.plan import Machine, Planner, Project
from litcuda.build.publish import publish
from litcuda.build.verdict import check_examples, compile_failure
from litcuda.machine import cpu_device
from litcuda.machine.cargo import find_rust_program
from litcuda.machine.gpu import ask_driver, find_gpu
from litcuda.machine.toolkit import NoToolkitError, describe, find_toolkit
from litcuda.run.cargo_tree import CargoTree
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
        case ["cargo", source, folder, *command]:
            _cargo(Path(source), Path(folder), command)
        case ["plan", *options]:
            _plan(options)
        case ["examples", folder]:
            if os.environ.get(DRIVEN) != folder:  # else they have just been checked
                _fail_on(until_settled(BuildTree.behind(Path(folder)), check_examples))
        case ["programs", folder]:
            _fail_on(until_settled(BuildTree.behind(Path(folder)), _compile_all))
        case ["test", folder, title]:
            until_settled(BuildTree.behind(Path(folder)), lambda examples: _test(examples, title))
        case ["check", stamp]:
            check(Job.load(Path(stamp)))
        case ["publish", work, source, config, site, option]:
            doxyfile = option.removeprefix("--doxyfile=")
            paths = Path(work), Path(source), Path(config), Path(site)
            publish(*paths, Path(doxyfile) if doxyfile else None)
        case _:
            raise LitCudaError(f"unknown step: {shlex.join(words)}")


def _fail_on(failures: Sequence[str]) -> None:
    if failures:
        raise LitCudaError("\n\n".join(["the build failed", *failures]))


def _compile_all(examples: Examples) -> list[str]:
    examples.compile(examples.plan.jobs)
    return [failure for one in examples.plan.jobs if (failure := compile_failure(one, examples))]


def _test(examples: Examples, title: str) -> None:
    if not (named := [planned for planned in examples.plan.jobs if planned.job.title == title]):
        raise LitCudaError(
            "\n".join([f"there is no run {title} any more", *examples.plan.problems])
        )
    examples.prepare_devices(named)
    examples.compile(named)
    if failure := compile_failure(named[0], examples):
        raise LitCudaError(failure)
    job = examples.job(named[0])
    print(run_job(job, Path(job.folder) / "ctest").output)


def _cargo(source: Path, folder: Path, words: Sequence[str]) -> None:
    """Runs a Cargo command, such as a linter, on a copy of a companion's project."""
    tree = CargoTree(source, folder.absolute(), find_toolkit(find_gpu("auto")))
    tree.prepare()
    environment = os.environ | tree.cargo.environment | {"CARGO_TARGET_DIR": str(tree.target)}
    if call([find_rust_program("cargo") or "cargo", *words], cwd=tree.project, env=environment):
        raise LitCudaError(f"{source}: `cargo {shlex.join(words)}` failed")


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


def _paths(cmake_list: str) -> list[str]:
    return [os.path.realpath(item) for item in _items(cmake_list)]


def _plan(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser()
    for names, kind in [
        ("root work examples records", os.path.normpath),
        ("nvcc launcher", str),
        ("strict allow-unverified recording require-checks", _is_on),
        ("folders library-sources", _paths),
        ("library-definitions exclude", _items),
    ]:
        for name in names.split():
            parser.add_argument(f"--{name}", type=kind, default="")  # type: ignore[arg-type]
    parser.add_argument("--device", choices=["auto", "gpu", "cpu"])
    given = parser.parse_args(words)
    project = Project(**{key: getattr(given, key) for key in Project.__annotations__})
    toolkit = describe(given.nvcc)
    gpu = find_gpu(given.device, given.launcher, toolkit)
    machine = Machine(toolkit, gpu, shlex.split(given.launcher))
    Planner(project, machine).write()
