"""What a build checked, for the Sphinx extension that comes after it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from litcuda.base.files import write_if_changed
from litcuda.run.job import Job


@dataclass
class Manifest:
    examples: str
    records: str
    folders: list[str]
    """Where project headers are looked for."""
    libraries: list[str]
    """The project's compiled libraries that the examples link, as `-l` names them."""
    lessons: list[str] = field(default_factory=list)
    programs: dict[str, str] = field(default_factory=dict)
    """For the stamp of each job: the CMake target that it runs, if it has one."""
    checked: dict[str, str] = field(default_factory=dict)
    """The digest of each source, result and record that the pages are made from."""

    def source(self, lesson: str) -> Path:
        return Path(self.examples) / f"{lesson}.cu"

    def jobs(self) -> list[Job]:
        return [Job.load(Path(stamp)) for stamp in self.programs]

    def save(self, work: Path) -> None:
        write_if_changed(work / "manifest.json", json.dumps(asdict(self), indent=1))

    @staticmethod
    def load(work: Path) -> "Manifest":
        return Manifest(**json.loads((work / "manifest.json").read_bytes()))
