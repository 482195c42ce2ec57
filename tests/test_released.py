"""A project that was written for a release, with the records that release made on an H100."""

import json
import shutil

from tests.support import ROOT, litcuda


def test_it_builds_and_its_records_match(tmp_path):
    project = shutil.copytree(ROOT / "tests" / "cases" / "release_8d58968", tmp_path / "project")
    built = litcuda("build", project, "--device", "cpu", "--strict")
    assert built.returncode == 0, built.stderr
    assert json.loads((project / "build/site/results.json").read_text())["basics/scale"] == {
        "checked_on": "cpu",
        "figures_from": "NVIDIA H100 80GB HBM3",
        "values": {"answer": 41, "vs_peer": 4.1},
        "runs": {"main": "cpu", "on_a_card": "record", "stray": "cpu", "too_wide": "cpu"},
    }
    page = (project / "build/site/examples/basics/scale.html").read_text()
    for part in ["scaling on Linux: 41", "litcuda-chart", "One grey pixel.", "compute-sanitizer"]:
        assert part in page
