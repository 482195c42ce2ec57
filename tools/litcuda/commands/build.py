"""`litcuda build`: the whole site, then a summary of what ran where and what failed."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.files import locked
from litcuda.build.cmake_tree import BuildTree
from litcuda.build.manifest import Manifest
from litcuda.machine import cpu_device
from litcuda.machine.gpu import find_gpu
from litcuda.machine.toolkit import find_toolkit
from litcuda.run.job import Job


def build_site(
    project: Path,
    device: str = "auto",
    launcher: str = "",
    strict: bool = False,
    allow_unverified: bool = False,
    variables: Sequence[str] = (),
) -> Path:
    tree = BuildTree(project, "cmake", variables)
    site = tree.project / "build" / "site"
    settings = {
        "LITCUDA_DEVICE": device,
        "LITCUDA_LAUNCHER": launcher,
        "LITCUDA_STRICT": strict,
        "LITCUDA_ALLOW_UNVERIFIED": allow_unverified,
        "LITCUDA_SITE": site,
    }
    with locked(tree.folder):
        toolkit = find_toolkit(find_gpu(device, launcher))
        manifest = tree.configure(toolkit, settings)
        if any(job.where == "cpu" for job in manifest.jobs()):
            cpu_device.build(toolkit)  # under Ninja its progress would show only at the end
        start = time.time()
        passed = tree.build([_docs_target(tree)])
        failures = _summarize(manifest, tree, start)
    if not passed:
        kept = "; the last good site is unchanged" if site.exists() else ""
        raise LitCudaError("\n\n".join([f"the build failed{kept}", *failures]))
    print(f"litcuda: the site is {site / 'index.html'}", file=sys.stderr)
    return site


def _docs_target(tree: BuildTree) -> str:
    name = tree.work / "docs.target"
    if not name.exists():
        raise LitCudaError(f"{tree.project}/CMakeLists.txt never calls litcuda_add_docs()")
    return name.read_text(encoding="utf-8").strip()


def _summarize(manifest: Manifest, tree: BuildTree, start: float) -> list[str]:
    """Prints the counts, and returns the failures."""
    counts: Counter[str] = Counter()
    failures = dict.fromkeys(manifest.problems)
    for job in manifest.jobs():
        errors = tree.compile_errors.get(manifest.programs[str(job.stamp)])
        if errors is not None:
            failures["\n    ".join([f"{job.source}: does not compile", *errors[:5]])] = None
        elif job.where != "record" and job.failure.exists():
            failures[job.failure.read_text(encoding="utf-8")] = None
        counts["failed" if errors is not None else _outcome(job, start)] += 1
    summary = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    print(f"litcuda: runs: {summary or 'none'}", file=sys.stderr)
    return list(failures)


def _outcome(job: Job, start: float) -> str:
    if job.where == "record":
        return "could not run here"
    if not job.result.exists():
        return "failed" if job.failure.exists() else "not started"
    if job.result.stat().st_mtime < start:
        return "reused"
    return "passed on the GPU" if job.where == "gpu" else "passed on the CPU device"
