"""Checks that Sphinx's CPU time grows in proportion to the examples. It compiles nothing."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from litcuda.build.manifest import Manifest
from litcuda.commands.init import init_project
from litcuda.results.stored_result import Result, save_result
from litcuda.run.job import Job
from litcuda.source.lesson import read_lesson

LIMIT = 1.5
CHAPTER_SIZE = 20
CATALOGUES = "```{checks-table}\n```\n```{performance-table}\n```\n```{library-names}\n```\n"


def record_without_running(project: Path, results: dict[str, Result]) -> None:
    """Leaves in `project/work` what a build would, had every run of each lesson had this record."""
    examples, records, work = project / "examples", project / "records", project / "work"
    manifest = Manifest(str(examples), str(records), [str(project / "include")], [], list(results))
    for name, result in results.items():
        for run in read_lesson(manifest.source(name), name).runs.values():
            job = Job(
                lesson=name,
                run=run,
                source=str(manifest.source(name)),
                root=str(project),
                folder=str(work / name / run.name),
                fingerprint=result.fingerprint,
                where="record",
                obstacle="a real GPU",
                command=[],
                launcher=[],
                gpu=None,
                toolkit="",
                cpu_device="",
                require_checks=False,
            )
            job.save()
            save_result(result, job.record(records), project)
            manifest.programs[str(job.stamp)] = ""
    manifest.save(work)


def make_project(project: Path, count: int) -> None:
    """Each example brings a header and an API entry, so that those grow with the site too."""
    init_project(project)
    template = project / "examples" / "basics" / "squares.cu"
    text = template.read_text()
    template.unlink()
    names = [f"chapter_{n // CHAPTER_SIZE}/squares_{n}" for n in range(count)]
    entries = "".join(f"```{{c:macro}} HELPER_{n}\n```\n" for n in range(count))
    files = {
        "docs/index.md": "# Examples\n```{lessons}\n```\n```{toctree}\nlists\n```\n",
        "docs/lists.md": f"# Lists\n{CATALOGUES}{entries}",
    }
    for n, name in enumerate(names):
        files[f"include/helper_{n}.cuh"] = f"#pragma once\n#define HELPER_{n} {n}\n"
        own = text.replace("<vector>", f'<vector>\n#include "helper_{n}.cuh"')
        files[f"examples/{name}.cu"] = own.replace("# Squares", f"# Squares {n}")
    for name, content in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(content)
    result = Result("same", "gpu", "A card", "90", "580", "13.0", "2025-01-01", output="Done\n")
    record_without_running(project, dict.fromkeys(names, result))


def sphinx_seconds(count: int, theme: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        make_project(project := Path(scratch, "project"), count)
        options = ["-q", "-W", "-c", "conf", "-D", f"html_theme={theme}"]
        child = subprocess.Popen(
            [sys.executable, "-m", "sphinx", *options, "docs", "site"],
            cwd=project,
            env=os.environ | {"LITCUDA_WORK": str(project / "work")},
        )
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("Sphinx failed")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{count} examples: {seconds:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MiB", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs=2, default=[40, 400], metavar=("FEW", "MANY"))
    parser.add_argument("--theme", default="furo")
    options = parser.parse_args()
    few, many = options.counts
    one, small, large = (sphinx_seconds(count, options.theme) for count in (1, few, many))
    ratios = {
        "time for each example": (large / many) / (small / few),
        # Start-up is half the time of a small site, and would hide a cost that grows faster.
        "the same without start-up": ((large - one) / (many - 1)) / ((small - one) / (few - 1)),
    }
    for what, ratio in ratios.items():
        verdict = "" if ratio <= LIMIT else ", MISSED"
        print(f"{what}, {many} over {few}: {ratio:.2f}, limit {LIMIT}{verdict}")
    return 0 if max(ratios.values()) <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
