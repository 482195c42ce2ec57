"""A failure on the device fails the run, whatever `main` returns. With a GPU, on both devices."""

import json

import pytest

from litcuda.machine.gpu import find_gpu
from tests.support import ROOT, litcuda

ENDINGS = ROOT / "tests" / "cases" / "device_failures" / "endings.cu"
ASSERTED, TRAPPED = "a kernel failed an assertion", "a kernel trapped or faulted"
REFUSED = "a launch was refused"
FAULTS = {
    "": None,
    "sound": None,
    "assert": ASSERTED,
    "assert wait": ASSERTED,
    "assert wait sound": ASSERTED,
    "assert reset": ASSERTED,
    "assert exit": ASSERTED,
    "assert exit_in_thread": ASSERTED,
    "assert _exit": ASSERTED,
    "assert quick_exit": ASSERTED,
    "assert_in_graph": ASSERTED,
    "assert wait get": None,
    "assert wait peek": None,
    "assert wait string": None,
    "assert wait name sound": None,
    "assert wait reset string": None,
    "trap": TRAPPED,
    "trap wait get": None,
    "refused": REFUSED,
    "refused wait string": REFUSED,
    "refused sound": REFUSED,
    "refused _exit": REFUSED,
    "refused other_error get": REFUSED,
    "refused get refused": REFUSED,
    "refused_in_thread get": REFUSED,
    "refused get": None,
    "refused peek": None,
    "refused_call": None,
    "other_error": None,
}


@pytest.fixture(scope="module", params=["cpu", *(["gpu"] if find_gpu("auto") else [])])
def device(request):
    return request.param


@pytest.fixture
def end(device, tmp_path):
    def run(steps):
        verdict = tmp_path / "verdict.json"
        ended = litcuda("run", ENDINGS, "--device", device, "--json", verdict, "--", *steps.split())
        return ended, json.loads(verdict.read_text())

    return run


@pytest.mark.parametrize("steps", FAULTS)
def test_only_an_unhandled_failure_fails_the_run(end, steps):
    ended, verdict = end(steps)
    kind = FAULTS[steps]
    assert (verdict["fault"] or {}).get("kind") == kind, ended.stderr
    assert ended.returncode == verdict["status"] == (70 if kind else 0)
    assert verdict["passed"] == (not kind)


def test_a_stray_write_fails_the_run(end):
    ended, verdict = end("fault")
    assert ended.returncode == 70
    assert ended.stderr.count(verdict["fault"]["message"]) == 1


def test_a_refusal_names_the_kernel_and_its_shape(end):
    assert "asserts(int) with grid (1,1,1), block (2048,1,1)" in end("refused")[0].stderr


def test_what_a_kernel_prints_needs_a_wait_as_it_does_without_litcuda(end):
    assert end("print")[0].stdout == ""
    assert end("print wait")[0].stdout == "from the kernel\n"


RUNS = """
args: [sound]
runs:
  asserts: {args: [assert]}
  refused: {args: [refused]}
  expected: {args: [refused], fails: {stage: run, message: a launch was refused}}
  counted: {args: [fault], device: cpu, profile: true}
  counted_and_expected:
    {args: [fault], device: cpu, profile: true, fails: {stage: run, message: CPU device}}
"""


def test_a_build_fails_for_them_unless_the_lesson_expects_it(project):
    front = "".join(f"// {row}\n" for row in RUNS.splitlines())
    project.write(
        "examples/one.cu", f"// %%\n// ---\n{front}// ---\n// # T\n\n{ENDINGS.read_text()}"
    )
    failures = project.try_build().stderr.partition("the build failed")[2].strip().split("\n\n")
    assert [failure.split("`")[1] for failure in failures] == ["asserts", "refused", "counted"]
    for failure, words in zip(failures, [ASSERTED, REFUSED, "in kernel writes"], strict=True):
        assert words in failure
