"""Makes a Rust companion into a zip of an ordinary Cargo project."""

import io
import zipfile
from pathlib import Path

from litcuda.source.cargo_project import project_files
from litcuda.source.lesson import Lesson


def archive_name(lesson: Lesson) -> str:
    """Also the name of the folder that it unpacks to."""
    return f"{lesson.path.stem}-rust"


def cargo_archive(lesson: Lesson) -> bytes:
    """The same files always make the same bytes."""
    run = lesson.runs["rust"]
    inputs = {Path(name).name: lesson.path.parent / name for name in run.inputs}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, path in (inputs | project_files(lesson.source_of(run))).items():
            entry = zipfile.ZipInfo(f"{archive_name(lesson)}/{name}")
            entry.external_attr = 0o100644 << 16
            writer.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return archive.getvalue()
