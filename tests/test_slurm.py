"""`--launcher srun`, against a real Slurm. On its node, the CPU device is passed off as the GPU."""

import json
import os
import shlex
from pathlib import Path

import pytest

from tests.slurm import running_cluster
from tests.support import wait_for
from tests.test_records import LAUNCHER, SANITIZER

pytestmark = [
    pytest.mark.sweep,
    pytest.mark.skipif(os.geteuid() != 0, reason="slurmd and its namespaces need root"),
]

HEADERS = '#include <cstdlib>\n#include <unistd.h>\n#include "picture.cuh"'
KERNEL = "__global__ void answer(int* out) { *out = 42; }"
BODY = """
int* out;
cudaMallocManaged(&out, sizeof(int));
answer<<<1, 1>>>(out);
cudaDeviceSynchronize();
lc::value("answer", *out);
lc::value("job", atoi(getenv("SLURM_JOB_ID")));
printf("%d with %s GPU\\n", *out, getenv("SLURM_GPUS_ON_NODE"));
"""
# It holds a lock for as long as it lives.
ENDLESS = """
signal(SIGTERM, SIG_IGN);
lockf(fileno(fopen("alive", "w")), F_LOCK, 0);
sleep(600);
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("slurm")) as running:
        yield running


@pytest.fixture
def srun(project, cpu_device, monkeypatch):
    """The option that sends runs through Slurm."""
    as_gpu = project.write("bin/as_gpu", LAUNCHER.format(libraries=cpu_device["LD_LIBRARY_PATH"]))
    for script in (as_gpu, project.write("bin/compute-sanitizer", SANITIZER)):
        script.chmod(0o755)
    monkeypatch.setenv("PATH", str(as_gpu.parent), prepend=":")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--no-compress")  # the CPU device reads the PTX
    return "--launcher=" + shlex.join(["srun", "--gpus", "1", str(as_gpu)])


def test_build_run_and_record_go_through_slurm(cluster, project, srun):
    lesson = project.lesson("a/one", BODY, top=f"{HEADERS}\n{KERNEL}")
    built = cluster.litcuda("build", project.folder, srun)
    assert built.returncode == 0, built.stderr
    result = project.results()["a/one"]
    assert (result["checked_on"], result["values"]["answer"]) == ("gpu", 42)

    snippets = Path(__file__).parent.parent / "snippets"
    ran = cluster.litcuda("run", srun, "-I", snippets, lesson, cwd=project.folder)
    assert ran.returncode == 0, ran.stderr
    assert "42 with 1 GPU\n" in ran.stdout

    recorded = cluster.litcuda("record", "--project", project.folder, srun)
    assert recorded.returncode == 0, recorded.stderr
    record = json.loads((project.folder / "docs/records/a/one/main.json").read_text())
    assert record["values"]["job"] > result["values"]["job"]
    assert record["sanitizer"]["findings"] == 0
    assert not cluster.jobs()


def test_a_failure_on_the_node_is_a_failure_here(cluster, project, srun):
    lesson = project.lesson("a/fails", 'fputs("wrong answer\\n", stderr); return 3;')
    assert cluster.litcuda("run", srun, lesson, cwd=project.folder).returncode == 3
    for command in (["build", project.folder], ["record", "--project", project.folder]):
        ended = cluster.litcuda(*command, srun)
        assert ended.returncode == 1
        assert "fails.cu: run `main` on the GPU: exited with status 3" in ended.stderr
        assert "wrong answer" in ended.stderr
    assert not list(project.folder.glob("docs/records/**/*.json"))


def test_a_launch_that_nobody_checked_fails_where_slurm_exports_nothing(
    cluster, project, srun, monkeypatch
):
    monkeypatch.setenv("SLURM_EXPORT_ENV", "NONE")  # as inside `sbatch --export=NONE`
    lesson = project.lesson("a/refused", "answer<<<1, 4096>>>(nullptr);", top=KERNEL)
    assert cluster.litcuda("run", srun, lesson, cwd=project.folder).returncode == 70
    built = cluster.litcuda("build", project.folder, srun)
    assert "refused.cu: run `main` on the GPU: exited with status 70" in built.stderr


def test_slurms_own_words_stay_out_of_records(cluster, project, srun):
    front = "fails: {stage: run, message: as planned}"
    project.lesson("a/pitfall", 'fputs("as planned\\n", stderr); return 3;', front=front)
    recorded = cluster.litcuda("record", "--project", project.folder, srun)
    assert recorded.returncode == 0, recorded.stderr
    record = json.loads((project.folder / "docs/records/a/pitfall/main.json").read_text())
    assert record["errors"] == "as planned\n"


def test_a_run_that_times_out_leaves_no_job(cluster, project, srun):
    project.lesson("a/endless", ENDLESS, front="timeout: 15", top=f"#include <csignal>\n{HEADERS}")
    built = cluster.litcuda("build", project.folder, srun)
    assert "endless.cu: run `main` on the GPU: timed out after 15 s" in built.stderr
    wait_for(lambda: not cluster.jobs(), 60)
    (alive,) = project.folder.rglob("alive")
    with alive.open("w") as lock:
        os.lockf(lock.fileno(), os.F_TLOCK, 0)


def test_a_job_that_slurm_refuses_says_why(cluster, project):
    project.lesson("a/one")
    built = cluster.litcuda("build", project.folder, "--launcher", "srun --partition none")
    assert built.returncode == 1
    assert "invalid partition" in built.stderr.lower()
