"""A Rust companion: `LESSON.rs` is `src/main.rs` of the Cargo project in `LESSON.cargo/`."""

from collections.abc import Iterator
from pathlib import Path

from litcuda.base.errors import LitCudaError

MAIN, MANIFEST = "src/main.rs", "Cargo.toml"


def manifest_of(source: Path) -> Path:
    return source.with_suffix(".cargo") / MANIFEST


def is_companion(source: Path) -> bool:
    """A `.rs` file without a manifest is none of litcuda's business."""
    return source.is_file() and manifest_of(source).is_file()


def project_files(source: Path) -> dict[str, Path]:
    """All that the companion may be built from, by its name in the Cargo project."""
    folder = manifest_of(source).parent
    files = {path.relative_to(folder).as_posix(): path for path in _files_under(folder)}
    if MAIN in files and not files[MAIN].samefile(source):
        raise LitCudaError(f"{files[MAIN]}: {source.name} takes this file's place; remove it")
    return dict(sorted((files | {MAIN: source}).items()))


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Follows links. Leaves out what editors and Cargo write."""
    if (real := folder.resolve()) in above:
        return
    for path in folder.iterdir():
        is_hidden = path.name.startswith(".") and path.name != ".cargo"
        is_output = path.name == "target" and (folder / MANIFEST).exists()
        if is_hidden or is_output or path.name.endswith("~"):
            continue
        if path.is_dir():
            yield from _files_under(path, (*above, real))
        elif path.is_file():
            yield path


def portable_bytes(path: Path) -> bytes:
    """As rustc and Cargo read them, whichever line ends the checkout has."""
    data = path.read_bytes()
    return data.replace(b"\r\n", b"\n") if path.suffix in (".rs", ".toml", ".lock") else data
