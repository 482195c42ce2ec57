"""Checks that planning's CPU time grows in proportion to the headers. It compiles nothing."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from litcuda.base.package import LITCUDA
from litcuda.machine.toolkit import find_toolkit

LIMIT, LESSONS, FEW, MANY = 1.5, 20, 100, 1500
FUNCTIONS_A_HEADER = 20


def write_project(root: Path, headers: int) -> None:
    """Every lesson includes one chain of all the headers."""
    for folder in ("examples", "include"):
        (root / folder).mkdir()
    for number in range(headers):
        rows = [f'#include "{number + 1}.h"'] if number + 1 < headers else []
        rows += [
            f"inline int f{number}_{n}(int x) {{ return x * {n} + 1; }}"
            for n in range(FUNCTIONS_A_HEADER)
        ]
        (root / "include" / f"{number}.h").write_text("\n".join(rows))
    for number in range(LESSONS):
        text = f'// %%\n// # Lesson {number}\n#include "0.h"\nint main() {{}}\n'
        (root / "examples" / f"{number}.cu").write_text(text)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def planning_seconds(headers: int, nvcc: str) -> float:
    with tempfile.TemporaryDirectory() as root:
        write_project(Path(root), headers)
        options = [f"--{name}={root}/{name}" for name in ("work", "examples", "records")]
        options += [f"--root={root}", f"--folders={root}/include", f"--nvcc={nvcc}", "--device=cpu"]
        before = children_seconds()
        subprocess.run([*LITCUDA, "step", "plan", *options], check=True)
    print(f"{headers} headers: {(seconds := children_seconds() - before):.2f} CPU s", flush=True)
    return seconds


def main() -> int:
    nvcc = find_toolkit(None).nvcc
    start_up, few, many = (planning_seconds(headers, nvcc) for headers in (0, FEW, MANY))
    ratio = ((many - start_up) / MANY) / ((few - start_up) / FEW)
    verdict = "" if ratio <= LIMIT else ", MISSED"
    print(f"time for each header, {MANY} over {FEW}: {ratio:.2f}, limit {LIMIT}{verdict}")
    return 0 if ratio <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
