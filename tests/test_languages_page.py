"""The ways to install cuDF and OpenCV that docs/languages.md gives."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

PAGE = (ROOT / "docs" / "languages.md").read_text()


@pytest.mark.sweep
@pytest.mark.parametrize("cuda", [12, 13])
def test_the_pip_command_for_cudf_resolves(cuda, tmp_path):
    (command,) = re.findall(rf"^\| CUDA {cuda} \| `(pip install [^`]+)`", PAGE, re.MULTILINE)
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    pip = tmp_path / "bin" / "pip"
    # An older pip downloads every wheel, even for a dry run.
    subprocess.run([pip, "install", "--quiet", "pip>=25.3"], check=True)
    report = tmp_path / "report.json"
    dry = ["--dry-run", "--use-feature=fast-deps", "--no-cache-dir", "--report", report]
    subprocess.run([pip, *shlex.split(command)[1:], *dry], check=True)
    chosen = {entry["metadata"]["name"] for entry in json.loads(report.read_text())["install"]}
    assert {f"cudf-cu{cuda}", f"cupy-cuda{cuda}x"} <= chosen


@pytest.fixture
def stand_in(tmp_path, toolkit, monkeypatch):
    """Puts a shell script on PATH in place of a program."""
    (folder := tmp_path / "bin").mkdir()
    for directory in Path(toolkit.nvcc).parent, Path(sys.executable).parent, folder:
        monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_ARCH_BIN", raising=False)

    def write(name, body):
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)

    return write


def build_opencv(*arguments):
    command = [ROOT / "conf" / "build-opencv.sh", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("broken", "reason"),
    [("python3", "has no NumPy"), ("nvidia-smi", "No GPU was found"), ("nvcc", "needs NPP")],
)
def test_opencv_says_what_is_missing(stand_in, tmp_path, broken, reason):
    stand_in("nvidia-smi", "echo 8.6")
    (tmp_path / "Python.h").touch()
    stand_in("python3", f'echo "{tmp_path}"')
    stand_in(broken, "exit 1")
    done = build_opencv(tmp_path / "opencv")
    assert done.returncode == 1
    assert reason in done.stderr
    assert not (tmp_path / "opencv").exists()


def test_opencv_refuses_bad_arguments(tmp_path):
    for arguments, reason in [
        ([], "usage:"),
        (["--jobs"], "usage:"),
        ([tmp_path / "opencv", tmp_path], "must hold opencv/ and opencv_contrib/"),
    ]:
        done = build_opencv(*arguments)
        assert done.returncode == 1
        assert reason in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.sweep
def test_opencv_is_fetched_and_configured(stand_in, toolkit, tmp_path, monkeypatch):
    """Stops short of the long compile. The blur companion's record comes from a whole build."""
    wheel = "nvidia-npp==13.0.*" if toolkit.release[0] == 13 else "nvidia-npp-cu12"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "npp"]
    subprocess.run([*install, wheel], check=True)
    npp = next((tmp_path / "npp").rglob("npp.h")).parent.parent
    for library in list(npp.glob("lib/*.so.*")):
        library.with_suffix("").symlink_to(library)
    monkeypatch.setenv("CPATH", str(npp / "include"), prepend=os.pathsep)
    monkeypatch.setenv("CMAKE_LIBRARY_PATH", str(npp / "lib"), prepend=os.pathsep)
    stand_in("cmake", f'[ "$1" = --build ] && exit 77\nexec "{shutil.which("cmake")}" "$@"')
    stand_in("nvidia-smi", r"printf '9.0\n8.6\n9.0\n'")

    done = build_opencv(tmp_path / "my opencv")
    assert done.returncode == 77, done.stderr
    assert re.search(
        "To be built: +core cudaarithm cudafilters cudev imgproc python3\n", done.stdout
    )
    assert re.search("NVIDIA GPU arch: +86 90\n", done.stdout)
    downloads = tmp_path / "my opencv" / "work" / "build" / "CMakeDownloadLog.txt"
    assert "://" not in downloads.read_text()
