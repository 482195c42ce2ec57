"""Reads the `report.jsonl` that a program writes: checks, numbers, chart data and pictures."""

import json
from pathlib import Path
from typing import Any

from litcuda.base.errors import LitCudaError
from litcuda.results.entry_kinds import BAD_DATA, FIELDS, validated
from litcuda.results.stored_result import Result

MAX_REPORT_BYTES = 8 << 20
MAX_PICTURE_BYTES = 64 << 20


def read_report(folder: Path, result: Result) -> None:
    path = folder / "report.jsonl"
    if not path.exists():
        return
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise LitCudaError(f"report.jsonl is over the limit of {MAX_REPORT_BYTES >> 20} MiB")
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            _add(validated(json.loads(line)), folder, result)
        except BAD_DATA as error:
            raise LitCudaError(f"line {number} of report.jsonl: {error}") from None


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
