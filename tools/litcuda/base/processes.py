"""Starts programs so that none outlives litcuda, runs too long or prints without end."""

import contextlib
import ctypes
import os
import selectors
import signal
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from litcuda.base.errors import LitCudaError

MAX_OUTPUT_BYTES = 1 << 20
PR_SET_PDEATHSIG = 1
MARK = "LITCUDA_STARTED"
LIBC = ctypes.CDLL(None)


@dataclass(frozen=True)
class Exit:
    status: int
    output: str
    errors: str
    overrun: str = ""
    """The limit that litcuda stopped the program for."""

    @property
    def cause(self) -> str:
        if self.overrun:
            return self.overrun
        if self.status < 0:
            return f"crashed: {signal.strsignal(-self.status)}"
        return f"exited with status {self.status}"


@contextlib.contextmanager
def started(
    command: Sequence[str | Path], with_descendants: bool = False, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """A child that is told to end when this process dies, and is ended on leaving the block."""
    if mark := uuid.uuid4().hex if with_descendants else "":
        options["env"] = {**options["env"], MARK: mark}
    try:
        child = subprocess.Popen(
            command, preexec_fn=lambda: LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGTERM), **options
        )
    except OSError as error:
        raise LitCudaError(f"cannot start {command[0]}: {error.strerror}") from None
    with child:
        try:
            yield child
        finally:
            child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(2)  # lets mpirun or a launcher end what it started elsewhere
            child.kill()
            if mark:
                _kill_descendants(child.pid, f"{MARK}={mark}".encode())


def call(command: Sequence[str | Path], **options: Any) -> int:
    with started(command, **options) as child:
        return child.wait()


def call_within(
    timeout: float | None, command: Sequence[str | Path], environment: Mapping[str, str]
) -> Exit:
    """The program keeps the terminal, and so the text of the `Exit` is empty."""
    with started(command, with_descendants=True, env={**os.environ, **environment}) as child:
        try:
            return Exit(child.wait(timeout), "", "")
        except subprocess.TimeoutExpired:
            return Exit(0, "", "", f"timed out after {timeout:g} s")


def capture(
    command: Sequence[str | Path],
    timeout: float,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Exit:
    with started(
        command,
        cwd=folder,
        with_descendants=True,
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        streams = (bytearray(), bytearray())
        overrun = _read(child, streams, timeout)
    output, errors = (bytes(data[:MAX_OUTPUT_BYTES]).decode(errors="replace") for data in streams)
    return Exit(child.returncode, output, errors, overrun)


def _read(child: subprocess.Popen[bytes], streams: tuple[bytearray, ...], timeout: float) -> str:
    deadline = time.monotonic() + timeout
    timed_out = f"timed out after {timeout:g} s"
    with selectors.DefaultSelector() as selector:
        for pipe, data in zip((child.stdout, child.stderr), streams, strict=True):
            assert pipe
            selector.register(pipe, selectors.EVENT_READ, data)
        while selector.get_map():
            if time.monotonic() > deadline:
                return timed_out
            ended = child.poll() is not None
            ready = selector.select(0.1)
            if ended and not ready:
                break  # something that it left running holds the pipes open
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            if sum(map(len, streams)) > MAX_OUTPUT_BYTES:
                return f"printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MiB"
    try:
        child.wait(max(deadline - time.monotonic(), 0))
    except subprocess.TimeoutExpired:
        return timed_out
    return ""


def _kill_descendants(session: int, mark: bytes) -> None:
    """mpirun gives each rank its own group, and a daemon keeps only its environment."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(session, signal.SIGKILL)
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session or mark in Path(f"/proc/{pid}/environ").read_bytes():
                os.kill(pid, signal.SIGKILL)
