"""Checks every example, says what ran where and what failed, and leaves the facts for Sphinx."""

import sys
from collections import Counter
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.build.examples import Examples
from litcuda.build.manifest import Manifest
from litcuda.build.plan import Planned, Project
from litcuda.results.stored_result import load_record
from litcuda.run.job import Job


def check_examples(examples: Examples) -> list[str]:
    """Returns the failures."""
    plan = examples.plan
    examples.prepare_devices(plan.jobs)
    due = examples.due()
    examples.compile(due)
    examples.run(due)
    was_due = {planned.job.folder for planned in due}
    counts: Counter[str] = Counter()
    failures = dict.fromkeys(plan.problems)
    for planned in plan.jobs:
        (job := examples.job(planned)).save()
        examples.contents[str(job.record(Path(plan.project.records)))]
        failure = _failure(planned, examples) if job.folder in was_due else None
        counts["failed" if failure else _outcome(job, job.folder in was_due)] += 1
        if problem := failure or _record_problem(job, plan.project):
            failures[problem] = None
        elif job.run.is_rust and job.where == "record":
            print(
                f"litcuda: {job.title}: not run, because it needs {job.obstacle}", file=sys.stderr
            )
    summary = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    print(f"litcuda: runs: {summary or 'none'}", file=sys.stderr)
    if not failures:
        _manifest(examples).save(examples.tree.work)
    return list(failures)


def compile_failure(planned: Planned, examples: Examples) -> str | None:
    if (errors := examples.compile_errors(planned)) is None:
        return None
    return "\n    ".join([f"{planned.job.source}: does not compile", *errors[:5]])


def _failure(planned: Planned, examples: Examples) -> str | None:
    job = planned.job
    if failure := compile_failure(planned, examples):
        return failure
    if job.failure.exists():
        return job.failure.read_text(encoding="utf-8")
    if job.where != "record" and not job.result.exists():
        return f"{job.source}: run `{job.run.name}` did not finish"
    return None


def _outcome(job: Job, was_due: bool) -> str:
    if job.where == "record":
        return "could not run here"
    if not was_due:
        return "reused"
    return "passed on the GPU" if job.where == "gpu" else "passed on the CPU device"


def _record_problem(job: Job, project: Project) -> str | None:
    try:
        record = load_record(job.record(Path(project.records)))
    except LitCudaError as error:
        return str(error)
    if job.matches(record) or not job.run.is_recorded:
        return None
    state = f"{job.source}: run `{job.run.name}`: its record is {'stale' if record else 'missing'}"
    if project.strict:
        return f"{state}, and this build is strict. Run `litcuda record` on a GPU."
    if job.where == "record" and not project.allow_unverified:
        return (
            f"{state}, and it needs {job.obstacle}. "
            "Run `litcuda record` where it can run, or build with --allow-unverified."
        )
    return None


def _manifest(examples: Examples) -> Manifest:
    plan, project = examples.plan, examples.plan.project
    jobs = [planned.job for planned in plan.jobs]
    shown = [
        path for job in jobs for path in (job.stamp, job.result, job.record(Path(project.records)))
    ]
    folders = (folder for planned in plan.jobs for folder in examples.missed.folders(planned))
    return Manifest(
        project.examples,
        project.records,
        list(dict.fromkeys([*project.folders, *folders])),
        list(dict.fromkeys(name for one in plan.jobs for name in examples.missed.libraries(one))),
        plan.lessons,
        {str(planned.job.stamp): planned.program for planned in plan.jobs},
        {path: examples.contents[path] for path in [*plan.read, *map(str, shown)]},
    )
