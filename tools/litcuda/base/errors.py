"""The one exception that reaches users as a message instead of a traceback."""

from pathlib import Path


class LitCudaError(Exception):
    """A problem that the user can fix."""


def error_at(path: Path, line: int, cause: str) -> LitCudaError:
    return LitCudaError(f"{path}:{line}: {cause}")
