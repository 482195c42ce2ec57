"""What a result depends on, as a hash that is the same on every machine.

Stored records hold these hashes: a change to what is hashed needs a new record format.
"""

import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from litcuda.base.files import read_source
from litcuda.source.includes import Sources, lines_in
from litcuda.source.lesson import Lesson
from litcuda.source.lexer import directive
from litcuda.source.run_settings import Run


def fingerprint(lesson: Lesson, run: Run, sources: Sources, definitions: Sequence[str] = ()) -> str:
    """`definitions` are the macros that linked libraries are compiled with."""
    code = (
        read_source(lesson.companion)
        if run.is_companion
        else [_words(read_source(path), path) for path in sources.files]
    )
    inputs = {name: digest((lesson.path.parent / name).read_bytes()) for name in run.inputs}
    verdict_from = run.sanitizer if run.fails else None
    parts = [code, inputs, run.args, run.defines, run.flags, run.ranks, run.fails, verdict_from]
    return digest(json.dumps([*parts, *definitions], sort_keys=True).encode())


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@functools.lru_cache(maxsize=128)  # runs share most of their headers
def _words(text: str, path: Path) -> list[str]:
    """The tokens, and the only two kinds of white space that can change their meaning."""
    words = []
    for line in lines_in(text, path):
        words += [token.text for token in line]
        if directive(line) == "define" and len(line) > 3 and line[2].end == line[3].start:
            words.append("takes arguments" if line[3].text == "(" else "")
        if directive(line):
            words.append("\n")
    return words
