"""Splits C++ into preprocessing tokens.

Fingerprints hash these tokens and must be the same on every machine, which rules out a
highlighter's lexer: its tokens change between versions.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from litcuda.base.errors import error_at

TOKEN = re.compile(
    r"""
      (?P<comment>  //(?:\\[ \t]*\n|[^\n])* | /\*.*?\*/ )
    | (?P<literal>  (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)" )
    | (?P<unclosed> /\* | (?:u8|[uUL])?R"[^\s()\\]{0,16}\( )
    | (?P<quoted>   (?:u8|[uUL])?(?: "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])+' ) )
    | (?P<word>     \.?\d(?:[eEpP][+-]|'\w|[\w.])* | \w+ )
    | (?P<newline>  \n )
    | (?P<space>    (?:[^\S\n]|\\[ \t]*\n)+ )
    | (?P<operator> <<< | >>> | \.\.\. | <=> | ->\*? | <<=? | >>=? | \+\+ | -- | && | \|\| | ::
                  | \#\# | [-+*/%^&|<>=!]= | . )
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@functools.lru_cache(maxsize=4)  # a lesson is split into blocks, and then scanned
def tokenize(text: str, path: Path) -> list[Token]:
    """Every character of `text` is in exactly one token."""
    tokens = []
    line = 1
    for match in TOKEN.finditer(text):
        if match.lastgroup == "unclosed":
            raise error_at(path, line, f"this `{match[0]}` is never closed")
        kind = "literal" if match.lastgroup == "quoted" else str(match.lastgroup)
        tokens.append(Token(kind, match[0], match.start(), line))
        line += match[0].count("\n")
    return tokens


def code_lines(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """The lines as the preprocessor sees them, without spaces, comments or empty lines."""
    line: list[Token] = []
    for token in tokens:
        if token.kind == "newline" and line:
            yield line
            line = []
        elif token.kind not in ("newline", "space", "comment"):
            line.append(token)
    if line:
        yield line


def directive(line: list[Token]) -> str | None:
    """`include` for `#include ...`, and so on."""
    return line[1].text if line[0].text == "#" and len(line) > 1 else None


def disabled_ranges(tokens: list[Token]) -> list[range]:
    """The offsets that `#if 0` switches off."""
    ranges = []
    start = depth = 0
    for line in code_lines(tokens):
        name = directive(line)
        if not depth:
            if name == "if" and [token.text for token in line[2:]] == ["0"]:
                start, depth = line[0].start, 1
        elif name in ("if", "ifdef", "ifndef"):
            depth += 1
        elif name == "endif" or (name in ("else", "elif") and depth == 1):
            depth -= 1
            if not depth:
                ranges.append(range(start, line[0].start))
    return ranges
