"""The MPI lesson's choice of buffers, its failures, and its build with a second MPI."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from litcuda.export.download import build_command, self_contained
from litcuda.source.includes import scan
from litcuda.source.lesson import read_lesson
from tests.support import ROOT

LESSON = "multi_gpu/mpi_halo"


@pytest.fixture(scope="module")
def plain_mpi():
    """Skips a test unless the MPI in use is known not to be CUDA-aware."""
    if not shutil.which("ompi_info"):
        pytest.skip("only Open MPI says in advance whether it is CUDA-aware")
    settings = subprocess.check_output(["ompi_info", "--parsable", "--all"], text=True)
    if "mpi_built_with_cuda_support:value:true" in settings:
        pytest.skip("this MPI is CUDA-aware")


def processes_in(folder):
    links = Path("/proc").glob("[0-9]*")
    return [link.name for link in links if working_folder(link) == str(folder.resolve())]


def working_folder(process):
    try:
        return os.readlink(process / "cwd")
    except OSError:  # it has ended, or is another user's
        return None


@pytest.mark.usefixtures("plain_mpi")
def test_device_buffers_are_refused_with_one_message(run_lesson):
    ran = run_lesson(LESSON, "--quick", "--mpi-buffers", "device", ranks=2)
    assert ran.returncode != 0
    assert ran.stderr.count("this MPI is not CUDA-aware; use --mpi-buffers host") == 1
    assert ran.stdout == ""


@pytest.mark.usefixtures("plain_mpi")
@pytest.mark.parametrize("arguments", [[], ["--mpi-buffers", "auto"]])
def test_auto_chooses_host_buffers_and_one_rank_prints(run_lesson, arguments):
    ran = run_lesson(LESSON, "--quick", *arguments, ranks=2)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("MPI is given host memory") == 1
    assert ran.stdout.count("values match one rank and the CPU") == 1


def test_one_failing_rank_ends_the_job_and_leaves_no_process(run_lesson, tmp_path):
    (tmp_path / "plate.ppm").mkdir()  # only rank 0 writes the picture, so only it fails
    ran = run_lesson(LESSON, "--quick", "--mpi-buffers", "host", ranks=3)
    assert ran.returncode != 0
    assert "cannot write plate.ppm" in ran.stderr
    assert processes_in(tmp_path) == []


def find_mpich():
    """MPICH's compiler wrapper: under the prefix in MPICH_HOME, or by its Debian name."""
    home = os.environ.get("MPICH_HOME")
    return shutil.which("mpicxx", path=f"{home}/bin") if home else shutil.which("mpicxx.mpich")


@pytest.mark.sweep
def test_the_download_builds_with_mpich(toolkit, tmp_path):
    if not (mpicxx := find_mpich()):
        pytest.skip("install MPICH, or set MPICH_HOME")
    source, folders = ROOT / "examples" / f"{LESSON}.cu", [ROOT / "snippets"]
    lesson, sources = read_lesson(source, LESSON), scan([source], folders)
    (tmp_path / source.name).write_text(self_contained(lesson, sources, folders))
    here = {"nvcc": toolkit.nvcc, "mpicxx": mpicxx, "-arch=native": "-arch=sm_75"}
    command = shlex.split(build_command(lesson, lesson.runs["main"], sources))
    built = subprocess.run(
        [here.get(word, word) for word in command],
        cwd=tmp_path,
        env={**os.environ, "MPICH_CXX": "g++"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert built.returncode == 0, built.stderr
    assert "warning" not in built.stderr
    # Open MPI's handles are symbols, and MPICH's are numbers.
    assert b"ompi_mpi_comm_world" not in (tmp_path / source.stem).read_bytes()
