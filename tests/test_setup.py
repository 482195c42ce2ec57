"""The set-up, on other Pythons and on the newest Debian. conf/setup-sweep.sh gets what it takes."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support import LESSONS, ROOT

pytestmark = pytest.mark.sweep


@pytest.fixture
def scratch(tmp_path):
    """A folder that goes after the test, since it grows to gigabytes."""
    (folder := tmp_path / "scratch").mkdir()
    yield folder
    shutil.rmtree(folder)


def output(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout[-4000:] + ended.stderr[-4000:]
    return ended.stdout


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_each_python_sets_up_from_wheels_and_builds_a_site(version, scratch, toolkit, cpu_device):
    for name in output("git", "ls-files", "-z", cwd=ROOT).split("\0")[:-1]:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, scratch / name, follow_symlinks=False)
    environment = os.environ | {
        "PATH": f"{ROOT}/.venv/python-{version}/bin:{os.environ['PATH']}",
        "PIP_ONLY_BINARY": ":all:",
        "CUDACXX": toolkit.nvcc,
        "LITCUDA_CPU_DEVICE": cpu_device["LD_LIBRARY_PATH"],
        "PYTHONPATH": "",
    }
    output(scratch / "conf/setup.sh", "test", env=environment)
    python, litcuda = scratch / ".venv/bin/python", scratch / ".venv/bin/litcuda"
    assert output(python, "--version").startswith(f"Python {version}.")

    pins = "".join(path.read_text() for path in ROOT.glob("conf/requirements*.txt"))
    installed = output(python, "-m", "pip", "freeze", "--exclude-editable")
    assert set(installed.lower().replace("_", "-").split()) <= set(pins.replace(";", "").split())

    output(litcuda, "init", scratch / "demo", env=environment)
    output(litcuda, "build", scratch / "demo", "--device", "cpu", env=environment)
    page = scratch / "demo/build/site/examples/basics/squares.html"
    assert "999 squared is 998001" in page.read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root")
def test_make_site_on_the_newest_debian(scratch):
    output(ROOT / "tests/newest_debian.sh", scratch / "root", "site")
    results = json.loads((scratch / "root/src/build/site/results.json").read_text())
    assert set(LESSONS) <= set(results)
    assert results["multi_gpu/mpi_halo"]["checked_on"] == "cpu"
