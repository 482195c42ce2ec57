"""What each compile and link read, noted as it happened. Ninja goes by modification times alone."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from litcuda.base.contents import digest, digest_of, signature
from litcuda.base.files import write_if_changed
from litcuda.machine.nvcc import library_folder
from litcuda.machine.usage import Rivals, tool_environment

SMALL_BYTES = 1 << 20


def version_of(path: str) -> str:
    """By content where that is cheap, since `configure_file` touches its output every time."""
    if not (mark := signature(path)) or path.startswith("/usr/"):
        return mark
    return digest(Path(path).read_bytes()) if os.path.getsize(path) < SMALL_BYTES else mark


@dataclass(frozen=True)
class Receipt:
    files: list[str]
    """The tool's own list of what it read."""
    named: list[str]
    """The other files that its command names, and the tool itself."""
    folders: list[str]
    """Where it looks for headers."""
    rivals: list[str]
    state: str = ""
    """Of all those files, and of the environment. Empty if one was saved while the tool ran."""

    def settled(self) -> "Receipt":
        return replace(self, state=self._state(version_of))

    def holds(self, rivals: Sequence[str], version: Callable[[str], str]) -> bool:
        return self.rivals == rivals and self.state == self._state(version)

    def _state(self, version: Callable[[str], str]) -> str:
        return digest_of(tool_environment(), [*map(version, [*self.files, *self.named])])


class Receipts:
    """Those of one build tree, by the absolute path of what was made."""

    def __init__(self, work: Path, nvcc: str) -> None:
        self.folder = work / "receipts"
        self._toolkit = f"{library_folder(nvcc).parent}/"
        self._rivals = Rivals()

    def path(self, output: str) -> Path:
        return self.folder / f"{digest(os.fsencode(output))[:32]}.json"

    def load(self, output: str) -> Receipt | None:
        try:
            return Receipt(**json.loads(self.path(output).read_bytes()))
        except (OSError, ValueError):
            return None

    def save(self, output: str, receipt: Receipt) -> None:
        write_if_changed(self.path(output), json.dumps(asdict(receipt)))

    def rivals(self, files: Sequence[str], folders: Sequence[str]) -> list[str]:
        return self._rivals.of(files, folders, self._toolkit)
