"""Makes what a program printed safe to show."""

import re

TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
LINE_NUMBER = re.compile(r"(\.(?:cu|cuh|h|hpp|py))(?::\d+)+|(\.(?:cu|cuh|h|hpp))\(\d+\)")


def printable(text: str) -> str:
    return CONTROL.sub("\ufffd", TERMINAL_ESCAPE.sub("", text).replace("\r\n", "\n"))


def without_line_numbers(text: str) -> str:
    """For text that must outlive a prose edit, which moves them."""
    return LINE_NUMBER.sub(lambda match: match[1] or match[2], text)
