"""Knows files by what they hold. Anyone can set a modification time, so none is believed."""

import contextlib
import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from litcuda.base.files import write_if_changed

ABSENT = ""
# A file saved twice within one tick of its file system's clock keeps its signature.
COARSEST_TICK_NS = 2_000_000_000


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(*parts: object) -> str:
    return digest(json.dumps(parts, sort_keys=True).encode())


def signature(path: str) -> str:
    """Changes whenever the file is written or replaced: only the kernel sets `st_ctime`."""
    try:
        status = os.stat(path)
    except OSError:
        return ABSENT
    is_file = stat.S_ISREG(status.st_mode)
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}" if is_file else ABSENT


def now(folder: Path) -> int:
    """The time by the clock of the folder's file system, which may be another machine's."""
    folder.mkdir(parents=True, exist_ok=True)
    (clock := folder / ".clock").touch()
    return clock.stat().st_ctime_ns


def next_tick(folder: Path) -> int:
    """A time after every save so far, and before every save to come."""
    earlier = now(folder)
    while (later := now(folder)) == earlier:
        time.sleep(0.002)
    return later


def saved_between(paths: Iterable[str], start: int, end: int) -> list[str]:
    return [path for path in paths if (mark := signature(path)) and start <= _time(mark) <= end]


def _time(mark: str) -> int:
    return int(mark.rpartition(" ")[2])


class Contents:
    """The digest of each file as it was when first asked for. `cache` spares reading it again."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._seen: dict[str, str] = {}
        self._known: dict[str, list[str]] = {}
        with contextlib.suppress(OSError, ValueError):
            self._known = json.loads(cache.read_bytes())

    def __getitem__(self, path: str) -> str:
        if path not in self._seen:
            self._seen[path] = self._read(path)
        return self._seen[path]

    def changed(self) -> list[str]:
        return [path for path, seen in self._seen.items() if self._read(path) != seen]

    def forget(self, which: Callable[[str], bool]) -> None:
        self._seen = {path: seen for path, seen in self._seen.items() if not which(path)}

    def save(self) -> None:
        write_if_changed(self._cache, json.dumps(self._known, sort_keys=True))

    def _read(self, path: str) -> str:
        if not (mark := signature(path)):
            return ABSENT
        if (known := self._known.get(path)) and known[0] == mark:
            return known[1]
        is_settled = _time(mark) < time.time_ns() - COARSEST_TICK_NS
        content = hashlib.sha256()
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                content.update(chunk)
        if is_settled:
            self._known[path] = [mark, content.hexdigest()]
        return content.hexdigest()
