"""Reads the `report.jsonl` that a program writes: checks, numbers, chart data and pictures."""

import json
import math
from pathlib import Path
from typing import Any

from litcuda.errors import LitCudaError
from litcuda.result import Result

MAX_REPORT_BYTES = 8 << 20
MAX_PICTURE_BYTES = 64 << 20
TEXT_FIELDS = {"name", "peer", "unit", "chart", "label", "row", "file"}
FIELDS = {
    "check": {"count"},
    "value": {"name", "value"},
    "measurement": {"name", "value"},
    "peer": {"ours", "peer", "theirs", "unit"},
    "bar": {"chart", "label", "value"},
    "point": {"chart", "label", "x", "y"},
    "span": {"chart", "row", "label", "start", "end"},
    "picture": {"name", "file", "frames"},
}


def read_report(folder: Path, result: Result) -> None:
    path = folder / "report.jsonl"
    if not path.exists():
        return
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise LitCudaError(f"report.jsonl is over the limit of {MAX_REPORT_BYTES >> 20} MiB")
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            _add(_validated(json.loads(line)), folder, result)
        except (ValueError, ZeroDivisionError) as error:
            raise LitCudaError(f"line {number} of report.jsonl: {error}") from None


def _validated(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict) or str(entry.get("kind")) not in FIELDS:
        raise ValueError("`kind` must be one of " + ", ".join(FIELDS))
    for key in FIELDS[entry["kind"]]:
        value = entry.get(key)
        if key in TEXT_FIELDS:
            if not isinstance(value, str):
                raise ValueError(f"`{key}` must be text")
        elif not isinstance(value, int | float) or not math.isfinite(value):
            raise ValueError(f"`{key}` must be a finite number")
    return {key: entry[key] for key in ["kind", *sorted(FIELDS[entry["kind"]])]}


def _add(entry: dict[str, Any], folder: Path, result: Result) -> None:
    match entry["kind"]:
        case "check":
            result.compared += int(entry["count"])
        case "value":
            result.values[entry["name"]] = entry["value"]
        case "measurement":
            result.measurements[entry["name"]] = entry["value"]
        case "peer":
            result.peer = {key: entry[key] for key in sorted(FIELDS["peer"])}
            result.measurements["vs_peer"] = entry["ours"] / entry["theirs"]
        case "picture":
            file = (folder / entry["file"]).resolve()
            if not (file.is_relative_to(folder.resolve()) and file.is_file()):
                raise ValueError(f"{entry['file']} is not a file in the run's own folder")
            if file.stat().st_size > MAX_PICTURE_BYTES:
                raise ValueError(f"{file.name} is over the limit of {MAX_PICTURE_BYTES >> 20} MiB")
            result.pictures[entry["name"]] = {"file": entry["file"], "frames": int(entry["frames"])}
        case kind:
            marks = result.charts.setdefault(name := entry.pop("chart"), [])
            if marks and marks[0]["kind"] != kind:
                raise ValueError(f"the chart `{name}` mixes a {marks[0]['kind']} and a {kind}")
            marks.append(entry)
