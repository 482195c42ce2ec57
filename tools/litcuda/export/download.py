"""Makes a lesson into one self-contained file, with the one command that builds it."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.files import read_source
from litcuda.source.blocks import Code
from litcuda.source.includes import Sources, included
from litcuda.source.lesson import Lesson
from litcuda.source.lexer import code_lines, directive, tokenize
from litcuda.source.run_settings import Run


def build_command(lesson: Lesson, run: Run, sources: Sources) -> str:
    needed = run.need("sm_") or ""
    exact = f"-gencode=arch=compute_{needed},code=sm_{needed}"
    words = ["nvcc", "-std=c++17", "-O3", exact if needed.endswith("a") else "-arch=native"]
    words += ["-ccbin", "mpicxx"] if sources.uses_mpi else []
    words += [*run.compile_flags, lesson.path.name, "-o", lesson.path.stem]
    libraries = [*sources.own_libraries, *sources.libraries]
    return shlex.join([*words, *(f"-l{library}" for library in libraries)])


def run_command(lesson: Lesson, run: Run) -> str:
    start = ["mpirun", "-n", str(run.ranks)] if run.ranks else []
    return shlex.join([*start, f"./{lesson.path.stem}", *run.args])


def plain_listing(lesson: Lesson) -> str:
    """The code without the prose."""
    code = (block.text for block in lesson.blocks if isinstance(block, Code))
    return "\n\n".join(filter(None, code)) + "\n"


def self_contained(lesson: Lesson, sources: Sources, folders: Sequence[Path]) -> str:
    main = lesson.runs["main"]
    head = [lesson.title, "", build_command(lesson, main, sources), run_command(lesson, main)]
    comment = "".join(f"// {row}".rstrip() + "\n" for row in head)
    return comment + "\n" + _inline(plain_listing(lesson), lesson.path, folders, set())


def _inline(text: str, path: Path, folders: Sequence[Path], present: set[Path]) -> str:
    """`present` holds the once-only headers that every path through the `#if`s has included."""
    pieces = []
    done = 0
    branches = [present]
    for line in code_lines(tokenize(text, path)):
        name = directive(line)
        if name in ("else", "elif", "endif") and len(branches) > 1:
            branches.pop()
        if name in ("if", "ifdef", "ifndef", "else", "elif"):
            branches.append(set(branches[-1]))
        header = included(line, path, folders)
        if isinstance(header, Path):
            pieces += [text[done : line[0].start], _header(header, folders, branches[-1])]
            done = line[-1].end
            if not pieces[-1] and text.startswith("\n", done):
                done += 1
    return "".join(pieces) + text[done:]


def _header(path: Path, folders: Sequence[Path], present: set[Path]) -> str:
    if path in present:
        return ""
    text, once = re.subn(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once.*\n", "", read_source(path))
    present.add(path)
    body = _inline(text, path, folders, present).strip()
    if once:  # it may come again, after an `#if` that held this copy
        guard = "INLINED_" + re.sub(r"\W", "_", f"{path.parent.name}_{path.name}").upper()
        body = f"#ifndef {guard}\n#define {guard}\n{body}\n#endif"
    else:
        present.remove(path)
    return f"// ---- {path.name} ----\n{body}\n// ---- end of {path.name} ----\n"
