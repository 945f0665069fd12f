"""Writes placements into their file, with git's diff3 markers around each conflict."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from patchkit.merge.hunk import Placement
from patchkit.merge.text import squeeze
from patchkit.results import State
from patchkit.support.trees import Entry

_MARKER = re.compile(rb"(?m)^[ \t]*(?:(<{7})(?!<)|(\|{7})(?!\|)|(>{7})(?!>)|(={7})[ \t\r]*$)")
_REASON_MARK = " -- "
_REASON = re.compile(rf"(?m)(?<=^<{{7}} upstream){_REASON_MARK}[^\r\n]*")

Side = Callable[[Placement], list[str]]
"""What to write for a conflict."""


def our_side(conflict: Placement) -> list[str]:
    return conflict.lines


def their_side(conflict: Placement) -> list[str]:
    return conflict.file.lines[conflict.start : conflict.end]


def base_side(conflict: Placement) -> list[str]:
    return conflict.base_lines


def all_sides(conflict: Placement) -> list[str]:
    """Upstream comes first, as in a rebase."""
    newline = conflict.file.newline_at(conflict.start)
    reason = f"{_REASON_MARK}{squeeze(conflict.reason)}" if conflict.reason else ""
    return [
        f"<<<<<<< upstream{reason}{newline}",
        *their_side(conflict),
        f"||||||| base{newline}",
        *conflict.base_lines,
        f"======={newline}",
        *conflict.lines,
        f">>>>>>> patch{newline}",
    ]


def in_order(placements: Iterable[Placement]) -> list[Placement]:
    """Of one file, and free of overlaps: where code from two places meets, the later is a conflict."""
    ordered = []
    position = 0
    for one in sorted(placements, key=lambda one: (one.start, one.end)):
        if one.start < position and not one.is_absorbed:
            if one.state != State.CONFLICT:
                reason = "another change of the patch lands on the same lines"
                one = replace(one, state=State.CONFLICT, reason=reason, base_lines=one.hunk.removed)
            one = replace(one, start=position, end=max(one.end, position))
        ordered.append(one)
        position = max(position, one.end)
    return ordered


def write(ordered: list[Placement], side: Side = all_sides) -> tuple[Entry, list[int]]:
    """The new file, and the line in it of each placement, counted from 1."""
    file = ordered[0].file
    lines: list[str] = []
    numbers = []
    position = 0
    for one in ordered:
        lines += file.lines[position : one.start]
        numbers.append(len(lines) + 1)
        lines += side(one) if one.state == State.CONFLICT else one.lines
        position = max(position, one.end)
    lines += file.lines[position:]
    if any(one.state == State.CONFLICT for one in ordered) and "".join(lines).count("\n") < len(lines):
        # What was a side's last line may no longer be the last.
        lines[:-1] = [line if line.endswith("\n") else line + "\n" for line in lines[:-1]]
    return file.entry.with_lines(lines), numbers


def count_markers(data: bytes) -> Counter[bytes]:
    """By kind. A file may have such lines of its own: `=======` underlines a heading."""
    return Counter(b"".join(groups) for groups in _MARKER.findall(data))


def without_reasons(entry: Entry | None) -> Entry | None:
    """The same conflict may be explained in other words another time."""
    if entry is None or b"<<<<<<<" not in entry.data:
        return entry
    return entry.with_text(_REASON.sub("", entry.text))
