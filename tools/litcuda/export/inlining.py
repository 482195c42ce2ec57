"""Puts the text of project headers in place of their `#include` lines."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from litcuda.base.errors import LitCudaError
from litcuda.base.files import read_source
from litcuda.source.includes import included
from litcuda.source.lexer import Token, code_lines, directive, tokenize

PRAGMA_ONCE = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once.*\n?")
OPENS, CLOSES = ("if", "ifdef", "ifndef", "else", "elif"), ("else", "elif", "endif")


class Text(NamedTuple):
    path: Path
    code: str
    directives: list[list[Token]]
    """Without those of its guard."""
    guard: str
    """The macro of an `#ifndef` and `#define` that hold the whole file."""
    had_pragma_once: bool


@functools.cache  # most lessons include the same headers
def _parsed(source: str, path: Path) -> Text:
    code, pragmas = PRAGMA_ONCE.subn("", source)
    lines = list(code_lines(tokenize(code, path)))
    guard = _guard(lines)
    inside = lines[2:-1] if guard else lines
    return Text(path, code, list(filter(directive, inside)), guard, pragmas > 0)


def _guard(lines: list[list[Token]]) -> str:
    match [[token.text for token in line[:3]] for line in lines[:2]]:
        case [["#", "ifndef", name], ["#", "define", defined]] if name == defined:
            depth = 0
            for line in lines[1:-1]:
                if directive(line) in CLOSES and (depth := depth - 1) < 0:
                    return ""
                depth += directive(line) in OPENS
            return name
    return ""


def read_header(path: Path) -> Text | None:
    """None for one that cannot go into a download, being too large or not UTF-8."""
    try:
        return _parsed(read_source(path), path)
    except LitCudaError:
        return None


def with_headers(code: str, path: Path, folders: Sequence[Path]) -> str:
    directives = list(filter(directive, code_lines(tokenize(code, path))))
    inliner = Inliner(folders)
    # A stack of generators, since headers may nest deeper than Python's calls can.
    stack = [inliner.body(Text(path, code, directives, "", False))]
    while stack:
        if header := next(stack[-1], None):
            stack.append(inliner.header(header))
        else:
            stack.pop()
    return "".join(inliner.pieces)


class Inliner:
    """Its generators add to `pieces`, and yield each header that must be added at that point."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        self.pieces: list[str] = []
        self.present: set[Path] = set()
        """The open headers, and the once-only ones that every path through the `#if`s includes."""
        self.branches: list[list[Path]] = [[]]
        """For each open `#if`, what it added to `present`."""
        self.guarded: dict[str, Path] = {}
        self.made_guards: dict[Path, str] = {}
        self.namesakes: Counter[str] = Counter()

    def body(self, text: Text) -> Iterator[Text]:
        done, outside = 0, len(self.branches)
        for line in text.directives:
            name = directive(line)
            if name in CLOSES and len(self.branches) > outside:
                self.present.difference_update(self.branches.pop())
            if name in OPENS:
                self.branches.append([])
            if name == "undef" and line[-1].text in self.guarded:
                self.present.discard(self.guarded.pop(line[-1].text))
            path = included(line, text.path, self.folders)
            if isinstance(path, Path) and (header := read_header(path)):
                self.pieces.append(text.code[done : line[0].start])
                done = line[-1].end
                if path not in self.present:
                    yield header
                elif text.code.startswith("\n", done):
                    done += 1
        self.pieces.append(text.code[done:])

    def header(self, text: Text) -> Iterator[Text]:
        path = text.path
        self.pieces.append(f"// ---- {path.name} ----\n")
        if text.had_pragma_once:  # it may come again, after an `#if` that held this copy
            guard = self._made_guard(path)
            self.pieces.append(f"#ifndef {guard}\n#define {guard}\n")
        self.present.add(path)
        self.branches[-1].append(path)
        start = len(self.pieces)
        yield from self.body(text)
        self._strip_from(start)
        if text.had_pragma_once:
            self.pieces.append("\n#endif")
        elif text.guard:
            self.guarded[text.guard] = path
        else:
            self.present.discard(path)
        self.pieces.append(f"\n// ---- end of {path.name} ----\n")

    def _made_guard(self, path: Path) -> str:
        if path not in self.made_guards:
            name = "INLINED_" + re.sub(r"\W", "_", f"{path.parent.name}_{path.name}").upper()
            earlier = self.namesakes[name]
            self.namesakes[name] += 1
            self.made_guards[path] = f"{name}_{earlier}" if earlier else name
        return self.made_guards[path]

    def _strip_from(self, start: int) -> None:
        indices = range(start, len(self.pieces))
        for order, strip in ((indices, str.lstrip), (indices[::-1], str.rstrip)):
            for index in order:
                self.pieces[index] = strip(self.pieces[index])
                if self.pieces[index]:
                    break
