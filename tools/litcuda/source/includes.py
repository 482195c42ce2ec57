"""Follows `#include` lines, whatever `#if` says, to project headers and to libraries."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from litcuda.base.files import read_source
from litcuda.source.lexer import Token, code_lines, directive, tokenize

LIBRARY_OF_HEADER = {
    "cufft.h": "cufft",
    "cufftXt.h": "cufft",
    "cublas_v2.h": "cublas",
    "cublasLt.h": "cublasLt",
    "curand.h": "curand",
    "cusolverDn.h": "cusolver",
    "cusparse.h": "cusparse",
    "nvrtc.h": "nvrtc",
}
# What a machine with the CUDA toolkit may still lack, by the names that Debian and Ubuntu give it.
PACKAGES_OF_HEADER = {
    "mpi.h": ["libopenmpi-dev", "openmpi-bin"],
    "stb/stb_image.h": ["libstb-dev"],
    "stb/stb_image_write.h": ["libstb-dev"],
}


@dataclass(frozen=True)
class Sources:
    """A file and all that it includes."""

    files: list[Path]
    """The file, then its project headers in the order first met."""
    outside: list[str]
    """Names that are not in the project, such as `cufft.h`."""
    own_libraries: list[str] = field(default_factory=list)
    """The project's compiled libraries, which a download cannot hold."""

    @property
    def libraries(self) -> list[str]:
        return sorted({LIBRARY_OF_HEADER[n] for n in self.outside if n in LIBRARY_OF_HEADER})

    @property
    def packages(self) -> list[str]:
        return sorted({one for name in self.outside for one in PACKAGES_OF_HEADER.get(name, [])})

    @property
    def uses_mpi(self) -> bool:
        return "mpi.h" in self.outside


def lines_of(path: Path) -> list[list[Token]]:
    return lines_in(read_source(path), path)


@functools.lru_cache(maxsize=128)
def lines_in(text: str, path: Path) -> list[list[Token]]:
    return list(code_lines(tokenize(text, path)))


def included(line: list[Token], parent: Path, folders: Sequence[Path]) -> Path | str | None:
    """The project header that a line includes, or else the name in it, or None for other lines."""
    return _find(line[2:], parent, folders) if directive(line) == "include" else None


def _find(tokens: list[Token], parent: Path, folders: Sequence[Path]) -> Path | str:
    written = "".join(token.text for token in tokens)
    search = [parent.parent, *folders] if written.startswith('"') else folders
    name = written[1:-1]
    return next(((f / name).resolve() for f in search if (f / name).is_file()), name)


def scan(roots: Sequence[Path], folders: Sequence[Path]) -> Sources:
    """`#include MACRO` includes every header that a `#define` met so far gave to that macro."""
    seen: dict[Path | str, None] = {}
    macros: dict[str, list[list[Token]]] = defaultdict(list)

    def visit(item: Path | str) -> Iterator[Path | str]:
        seen[item] = None
        yield item
        for line in lines_of(item) if isinstance(item, Path) else []:
            if directive(line) == "define" and line[3:]:
                macros[line[2].text].append(line[3:])
            elif directive(line) == "include" and line[2:]:
                for name in macros.get(line[2].text, [line[2:]]):
                    if (found := _find(name, Path(item), folders)) not in seen:
                        yield from visit(found)

    items = [item for root in roots for item in visit(root)]
    return Sources(
        [item for item in items if isinstance(item, Path)],
        [item for item in items if isinstance(item, str)],
    )
