"""Turns the output of a failed configure or build into its first errors, with cause and cure above them."""

import os
import re
from pathlib import Path

from patchkit.errors import BuildError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.faults.diagnosis import diagnose
from patchkit.results import Finding
from patchkit.support.files import shown

COMPILER_ERROR = re.compile(
    r"(?m)^(?P<file>[^\s:][^:\n]*?)[:(](?P<line>\d+)(?::\d+:|:|\):) (?:fatal )?error: (?P<text>.*)"
)
_ERROR = re.compile(r"\berror\b:|^CMake Error|undefined (reference|symbol)|^bwrap: ")
_NEXT_TOPIC = re.compile(r"\[\d+/\d+\] |ninja: |FAILED: |-- |CMake Warning|.*\bwarning: ")
_MOST_ERRORS, _LINES_EACH, _WIDEST = 5, 8, 220


def first_errors(output: str) -> str:
    lines = output.splitlines()
    starts = [index for index, line in enumerate(lines) if _ERROR.search(line[:1000])]
    blocks: dict[str, list[str]] = {}
    for start, following in zip(starts, [*starts[1:], len(lines)], strict=False):
        block = lines[start : min(following, start + _LINES_EACH)]
        end = next((index for index, line in enumerate(block) if index and _NEXT_TOPIC.match(line)), len(block))
        blocks.setdefault(lines[start], block[:end])
    kept = [line for block in list(blocks.values())[:_MOST_ERRORS] for line in block] or lines[-_LINES_EACH:]
    more = [f"and {len(blocks) - _MOST_ERRORS} more errors"] if len(blocks) > _MOST_ERRORS else []
    return "\n".join([*(line[:_WIDEST] for line in kept if line.strip()), *more])


def in_tree(file: str, folder: Path, source: Path) -> str:
    """A compiler's path, which counts from `folder`, as a path in the tree where it is one."""
    path = Path(os.path.normpath(folder / file))
    return path.relative_to(source).as_posix() if path.is_relative_to(source) else str(path)


def tool_failure(message: str, output: str, log: Path, source: Path, recorder: Recorder) -> BuildError:
    raise_if_disk_full(output)
    if diagnosis := diagnose(output):
        message += f": {diagnosis.cause}"
        errors = list(COMPILER_ERROR.finditer(output))
        place = next((error for error in errors if diagnosis.symbol in error["text"]), errors[0] if errors else None)
        file, line = (in_tree(place["file"], log.parent, source), int(place["line"])) if place else ("", 0)
        recorder.add(Finding(diagnosis.kind, "error", file, line, diagnosis.symbol, diagnosis.cause, diagnosis.cure))
    hint = f"The full log is {shown(log)}. After a fix, the next run goes on from here."
    return BuildError(message, hint, first_errors(output))
