"""The configure step: turns lessons into jobs, and tells CMake about them."""

import re
import shlex
import sys
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.files import read_source, require_plain_path, write_if_changed
from litcuda.build.manifest import Manifest
from litcuda.machine import cpu_device
from litcuda.machine.gpu import Gpu
from litcuda.machine.toolkit import Toolkit, architecture_flags
from litcuda.results.stored_result import load_result
from litcuda.run.job import Job
from litcuda.run.placement import Placement, place
from litcuda.source.fingerprint import digest, fingerprint
from litcuda.source.includes import Sources, scan
from litcuda.source.lesson import Lesson, read_lesson
from litcuda.source.run_settings import Run


@dataclass(frozen=True)
class Project:
    """The arguments of `litcuda_add_examples`."""

    root: Path
    work: Path
    examples: Path
    records: Path
    folders: list[Path]
    library_sources: list[Path]
    library_files: list[str]
    library_definitions: list[str]
    options: str
    exclude: list[str]
    require_checks: bool

    @property
    def portable_definitions(self) -> list[str]:
        """Without the folders of this machine."""
        folders = f"{re.escape(str(self.work.parent))}|{re.escape(str(self.root))}"
        return [re.sub(folders, "", definition) for definition in self.library_definitions]


@dataclass(frozen=True)
class Machine:
    toolkit: Toolkit
    gpu: Gpu | None
    launcher: list[str]


class Planner:
    """`records_needed` is `all`, `unrunnable` or `none`."""

    def __init__(
        self, project: Project, machine: Machine, records_needed: str, recording: bool
    ) -> None:
        self.project, self.machine = project, machine
        self.records_needed, self.recording = records_needed, recording
        self.manifest = Manifest(
            str(project.examples),
            str(project.records),
            list(map(str, project.folders)),
            project.library_files,
        )
        self.calls: dict[str, None] = {}

    def write(self) -> None:
        examples = self.project.examples
        if not examples.is_dir():
            raise LitCudaError(f"{examples}: there is no such folder of examples")
        for path in sorted(examples.rglob("[!.]*.cu")):
            name = path.relative_to(examples).with_suffix("").as_posix()
            if any(fnmatchcase(f"{name}.cu", pattern) for pattern in self.project.exclude):
                continue
            self.manifest.lessons.append(name)
            try:  # one broken lesson must not hide the others
                require_plain_path(path)
                self._add_lesson(read_lesson(path, name))
            except LitCudaError as error:
                self.manifest.problems.append(str(error))
        self.manifest.save(self.project.work)
        write_if_changed(self.project.work / "plan.cmake", "".join(self.calls))

    def _call(self, function: str, *arguments: object) -> None:
        quoted = " ".join(f"[=====[{argument}]=====]" for argument in arguments)
        self.calls[f"_litcuda_{function}({quoted})\n"] = None

    def _add_lesson(self, lesson: Lesson) -> None:
        try:
            sources = scan([lesson.path, *self.project.library_sources], self.project.folders)
        except LitCudaError as error:
            self._call("watch", str(error).partition(":")[0])  # so that mending it is noticed
            raise
        self._call("watch", *sources.files)
        jobs_of: dict[str, list[Job]] = defaultdict(list)
        for run in lesson.runs.values():
            self._call("watch", *(lesson.path.parent / name for name in run.inputs))
            job = self._add_run(lesson, run, sources)
            jobs_of[self.manifest.programs[str(job.stamp)]].append(job)
            if problem := self._record_problem(job):
                self.manifest.problems.append(problem)
        for program, jobs in jobs_of.items():
            self._schedule(jobs, "" if self._can_wait(program, jobs, sources) else program)

    def _can_wait(self, program: str, jobs: list[Job], sources: Sources) -> bool:
        """Whether only comments changed since it was built and passed. Then nvcc need not run."""
        built = self.project.work / "programs" / program
        proofs = [(built, job) for job in jobs]
        proofs += [(job.result, job) for job in jobs if job.where != "record"]
        passed = all(path.is_file() and _is_newer(path, job.stamp) for path, job in proofs)
        return passed and any(_is_newer(source, built) for source in sources.files)

    def _schedule(self, jobs: list[Job], program: str) -> None:
        if program:
            self._call("require", program)
        for job in jobs:
            if job.where == "cpu":
                self._call("cpu_device")
            if job.where != "record":
                target = _target("run", job.lesson, job.run.name)
                self._call("run", target, job.title, job.folder, job.where, program)

    def _add_run(self, lesson: Lesson, run: Run, sources: Sources) -> Job:
        project, machine = self.project, self.machine
        source = lesson.source_of(run)
        placed = place(run, source, machine.gpu, machine.toolkit, self.recording)
        program, command = self._add_program(lesson, run, sources, placed)
        texts = [read_source(path) for path in sources.files] if run.quotes_lines else []
        job = Job(
            lesson=lesson.name,
            run=run,
            source=str(source),
            root=str(project.root),
            folder=str(project.work / "runs" / lesson.name / run.name),
            fingerprint=fingerprint(lesson, run, sources, project.portable_definitions),
            where=placed.where,
            obstacle=placed.obstacle,
            command=command,
            launcher=machine.launcher,
            gpu=machine.gpu,
            toolkit=machine.toolkit.version,
            cpu_device=str(cpu_device.library_folder(machine.toolkit)),
            require_checks=project.require_checks,
            other_inputs=digest("".join([project.options, *texts]).encode()),
        )
        job.save()
        self.manifest.programs[str(job.stamp)] = program
        return job

    def _add_program(
        self, lesson: Lesson, run: Run, sources: Sources, placed: Placement
    ) -> tuple[str, list[str]]:
        """Returns the target that the run needs built, if any, and its command."""
        if run.is_companion:
            return "", [sys.executable, str(lesson.companion)]
        if not placed.architecture:
            return "", []
        if run.fails_to_compile:
            nvcc = [self.machine.toolkit.nvcc, "-std=c++17", *run.compile_flags]
            nvcc += architecture_flags(placed.architecture)
            nvcc += [f"-I{folder}" for folder in self.project.folders]
            return "", [*nvcc, "-c", str(lesson.path)]
        flags = shlex.join(run.compile_flags)
        where = "gpu" if self.machine.gpu and placed.where != "cpu" else "cpu"
        architecture = re.sub("a$", "a-real", placed.architecture)
        libraries = [f"CUDA::{library}" for library in sources.libraries]
        libraries += ["MPI::MPI_CXX"] if sources.uses_mpi else []
        target = _target("program", lesson.name, f"{flags} {architecture} {where}")
        self._call("program", target, lesson.path, architecture, where, flags, *libraries)
        return target, [str(self.project.work / "programs" / target)]

    def _record_problem(self, job: Job) -> str | None:
        if self.recording:
            return None
        record = load_result(job.record(self.project.records))
        if job.matches(record):
            return None
        state = f"{job.source}: run `{job.run.name}`: its record is "
        state += "stale" if record else "missing"
        if self.records_needed == "all" and job.run.is_recorded:
            return f"{state}, and this build is strict. Run `litcuda record` on a GPU."
        if self.records_needed != "none" and job.where == "record" and job.run.is_recorded:
            return (
                f"{state}, and it needs {job.obstacle}. "
                "Run `litcuda record` where it can run, or build with --allow-unverified."
            )
        return None


def _is_newer(path: Path, other: Path) -> bool:
    return path.stat().st_mtime_ns > other.stat().st_mtime_ns


def _target(kind: str, lesson: str, variant: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9]", "_", lesson)
    return f"litcuda_{kind}_{readable}_{digest(f'{lesson} {variant}'.encode())[:8]}"
