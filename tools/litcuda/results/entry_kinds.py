"""The kinds of entry that a program reports and a record keeps."""

import math
from typing import Any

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
# What parsing and `validated` raise, for JSON that is huge or deeply nested too.
BAD_DATA = (ValueError, ArithmeticError, RecursionError)


def validated(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict) or str(entry.get("kind")) not in FIELDS:
        raise ValueError("`kind` must be one of " + ", ".join(FIELDS))
    for key in FIELDS[entry["kind"]]:
        value = entry.get(key)
        if key in TEXT_FIELDS:
            if not isinstance(value, str):
                raise ValueError(f"`{key}` must be text")
            value.encode()  # JSON allows half a surrogate pair, which no file can hold
        elif not isinstance(value, int | float) or not math.isfinite(value):
            raise ValueError(f"`{key}` must be a finite number")
    return {key: entry[key] for key in ["kind", *sorted(FIELDS[entry["kind"]])]}
