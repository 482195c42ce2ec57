"""Goes before every compile and link in litcuda's own CMake tree.

It sets the project's real targets up for the device at hand, and leaves a receipt.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from litcuda.base.contents import digest_of, next_tick, now, saved_between
from litcuda.base.package import PACKAGE
from litcuda.build.receipts import Receipt, Receipts
from litcuda.machine import nvcc, usage

RESPONSE_FILE = re.compile(r"/CMakeFiles/.*\.rsp$")  # Ninja deletes it after the step


@dataclass(frozen=True)
class Tool:
    """How one CMake target is built."""

    work: str
    nvcc: str
    architectures: list[str]
    cpu_device: bool
    watch: str = ""
    """The device watch's object file, if the target is an example's program."""

    @property
    def prefix(self) -> list[str]:
        return [sys.executable, "-S", str(PACKAGE), "tool", json.dumps(asdict(self))]

    def run(self, words: Sequence[str]) -> int:
        if "-o" not in words:  # ar, ranlib, or CMake's own steps
            os.execvp(words[0], list(words))
        output = os.path.abspath(_value_of("-o", words))
        receipts = Receipts(Path(self.work), self.nvcc)
        earlier = receipts.load(output)
        compiles = "-MF" in words
        depfile = Path(_value_of("-MF", words)) if compiles else Path(f"{output}.linked")
        for stale in (receipts.path(output), depfile):
            stale.unlink(missing_ok=True)
        command = self._adapted(words, depfile)
        spelled_out = usage.spelled_out(command, Path.cwd())
        named = usage.named_files(spelled_out)
        named = [path for path in named if path != output and not RESPONSE_FILE.search(path)]
        environment = os.environ | _for_ccache(receipts, earlier)

        start = next_tick(receipts.folder)
        status = subprocess.call(command, env=environment, close_fds=False)
        if status:
            Path(output).unlink(missing_ok=True)
        if not depfile.exists() and (status or compiles):
            return status
        read = usage.compiled_files if compiles else usage.linked_files
        files = [os.path.join(os.getcwd(), f) for f in read(depfile)] if depfile.exists() else []
        folders = usage.include_folders(spelled_out, Path.cwd()) if compiles else []
        folders += usage.header_folders(files) if compiles else []
        written = set(saved_between(named, start, now(receipts.folder)))  # such as a linker's map
        named = [path for path in named if path not in written]
        receipt = Receipt(files, named, folders, receipts.rivals(files, folders))
        settled = receipt.settled()
        was_saved = saved_between([*files, *receipt.rivals], start, now(receipts.folder))
        receipts.save(output, receipt if was_saved else settled)
        return status

    def _adapted(self, words: Sequence[str], depfile: Path) -> list[str]:
        if self.nvcc in words:
            target = nvcc.Target(self.architectures, self.cpu_device)
            # An example may ask for more architectures. A library's are for its release.
            return nvcc.retargeted(words, target, replace=not self.watch)
        if "-c" in words:
            return list(words)
        if self.watch or any("cudart" in word for word in usage.spelled_out(words, Path.cwd())):
            words = nvcc.relinked(words, self.nvcc, [self.watch] if self.watch else [])
        return [*words, "-Xlinker", f"--dependency-file={depfile}"]


def _value_of(option: str, words: Sequence[str]) -> str:
    return words[words.index(option) + 1]


def _for_ccache(receipts: Receipts, earlier: Receipt | None) -> dict[str, str]:
    """By itself ccache misses nvcc's variables, its host pass, and a header that hides another."""
    settings = {"CCACHE_DEPEND": "1", "CCACHE_NAMESPACE": digest_of(usage.tool_environment())}
    if earlier and earlier.rivals != receipts.rivals(earlier.files, earlier.folders):
        settings["CCACHE_RECACHE"] = "1"
    return settings


def main() -> int:
    return Tool(**json.loads(sys.argv[2])).run(sys.argv[3:])
