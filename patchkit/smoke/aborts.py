"""Reads where and why ggml ended a program."""

import re
from typing import NamedTuple

_PLACE = r"(?P<file>\S+\.\w+):(?P<line>\d+)"
# ggml's own line is the same for every failed call of the runtime, and its log may come before or after that line.
_FAILED_CALL = re.compile(rf"(?P<text>(?:ROCm|CUDA) error: .+)\n(?:.*\n){{0,2}}?.*in function \S+ at {_PLACE}")
_ABORT = re.compile(rf"(?m)^(?:GGML_ASSERT: )?{_PLACE}: (?P<text>.+)")


class Abort(NamedTuple):
    file: str
    line: int
    text: str


def read_abort(output: str) -> Abort | None:
    found = _FAILED_CALL.search(output) or next(reversed(list(_ABORT.finditer(output))), None)
    if found is None:
        return None
    return Abort(found["file"], int(found["line"]), found["text"].strip())
