"""Runs one job and judges it."""

import datetime
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.errors import LitCudaError
from litcuda.base.processes import Exit, capture
from litcuda.base.text import printable
from litcuda.machine import cpu_device
from litcuda.machine.toolkit import CPU_CAPABILITY, find_program
from litcuda.results.program_report import read_report
from litcuda.results.stored_result import Result, save_result
from litcuda.run.job import Job

PROGRAM_NAME = re.compile(r"\blitcuda_program_\w+")
# Open MPI's settings for ranks on one machine: as root, on few cores, with no network.
# A user's own environment wins.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^tcp,openib,ofi,uct,usnic",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
}


def mpi_start(ranks: int) -> tuple[list[str], dict[str, str]]:
    """The words before the program, and the environment, that start `ranks` copies of it."""
    if not ranks:
        return [], {}
    settings = {key: os.environ.get(key, value) for key, value in LOCAL_MPI.items()}
    return [find_program("mpirun"), "-n", str(ranks)], settings


def check(job: Job) -> None:
    """Leaves a result if the job passes, and else only the reason."""
    job.result.unlink(missing_ok=True)
    job.failure.unlink(missing_ok=True)
    folder = Path(job.folder) / "work"
    try:
        save_result(run_job(job, folder), job.result, folder)
    except LitCudaError as error:
        job.failure.write_text(str(error), encoding="utf-8")
        raise


def run_job(job: Job, folder: Path, judged: bool = True) -> Result:
    ended = launch(job, folder, quick=job.where == "cpu")
    gpu = job.gpu if job.where == "gpu" else None
    result = Result(
        job.fingerprint,
        job.where,
        gpu.card if gpu else "CPU device",
        f"sm_{gpu.capability if gpu else CPU_CAPABILITY}",
        gpu.driver if gpu else "",
        job.toolkit,
        datetime.datetime.now(datetime.timezone.utc).date().isoformat(),
        ended.status,
        _as_a_reader_sees(ended.output, job),
        _as_a_reader_sees(ended.errors, job),
    )
    try:
        if ended.overrun or (judged and ended.status and not job.run.fails):
            raise LitCudaError(ended.cause)
        read_report(folder, result)
        if judged:
            _judge(job, ended, result)
    except LitCudaError as error:
        raise failure(job, str(error), ended.errors or ended.output) from None
    if job.run.profile:
        rows = (folder / "profile.jsonl").read_text(encoding="utf-8").splitlines()
        result.profile = [json.loads(row) for row in rows]
    return result


def _as_a_reader_sees(text: str, job: Job) -> str:
    """Without the project's folder, and with the program named after its lesson."""
    return PROGRAM_NAME.sub(lambda _: Path(job.source).stem, text.replace(job.root + "/", ""))


def launch(job: Job, folder: Path, quick: bool, wrapper: Sequence[str] = ()) -> Exit:
    """Runs the job's command in an empty folder that holds only its inputs."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if job.run.fails_to_compile:
        return capture(job.command, 600, folder)
    for name in job.run.inputs:
        shutil.copy(Path(job.source).parent / name, folder)
    mpi, environment = mpi_start(job.run.ranks)
    environment["LITCUDA_OUTPUT"] = str(folder)
    if job.where == "cpu":
        environment |= cpu_device.environment(
            Path(job.cpu_device), job.run, folder / "profile.jsonl"
        )
    command = [*mpi, *wrapper, *job.command, *job.run.args, *(["--quick"] if quick else [])]
    launcher = job.launcher if job.where == "gpu" else []
    return capture([*launcher, *command], job.run.timeout, folder, environment)


def _judge(job: Job, ended: Exit, result: Result) -> None:
    if not job.run.fails:
        if job.require_checks and not result.compared:
            raise LitCudaError("compared no values; check its answers against a reference")
        return
    stage, message = job.run.fails["stage"], job.run.fails["message"]
    if not ended.status:
        raise LitCudaError(f"passed, but must fail at the {stage} stage with `{message}`")
    if message not in ended.errors + ended.output:
        raise LitCudaError(f"{ended.cause}, but without the stated message `{message}`")


def failure(job: Job, cause: str, log: str) -> LitCudaError:
    place = "the CPU device" if job.where == "cpu" else "the GPU"
    last_lines = "".join(f"\n    {row[:400]}" for row in printable(log).strip().splitlines()[-20:])
    return LitCudaError(
        f"{job.source}: run `{job.run.name}` on {place}: {printable(cause)}{last_lines}"
    )
