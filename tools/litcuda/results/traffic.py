"""Reads and presents the memory traffic that the CPU device counted for each source line."""

import json
from pathlib import Path
from typing import Any

HEADINGS = ("Kernel", "Line", "Access", "Requests", "Sectors per request", "Bank conflicts")


def read_profile(path: Path) -> list[dict[str, Any]]:
    """The CPU device writes it at exit, so a run that was stopped has none."""
    rows = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(row) for row in rows]


def traffic_rows(profile: list[dict[str, Any]]) -> list[tuple[str, ...]]:
    return [
        (
            row["kernel"],
            f"{Path(row['file']).name}:{row['line']}",
            f"{row['space']} {row['access']}",
            f"{row['requests']:,}",
            f"{row['sectors'] / row['requests']:.2f}" if row["space"] == "global" else "",
            f"{row['conflicts']:,}" if row["space"] == "shared" else "",
        )
        for row in profile
    ]


def traffic_table(profile: list[dict[str, Any]]) -> str:
    rows = [HEADINGS, *traffic_rows(profile)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<<>>>", widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in rows)
