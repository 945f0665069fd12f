"""A merged step as replacements of text, so that it can be made again cheaply when other lines of its files change."""

from dataclasses import replace
from typing import NamedTuple

from patchkit.merge.document import document
from patchkit.merge.merged import MergedHunk
from patchkit.support.files import encode
from patchkit.support.trees import Entry
from patchkit.syntax.linediff import Change, compare

# As in a diff. A resolution any nearer than this has the step merged afresh.
_CONTEXT = 3


class Excerpt(NamedTuple):
    old: str
    new: str
    line: int
    """Where `new` starts in the merged file, counted from 0."""


def excerpts(path: str, before: Entry, after: Entry) -> list[Excerpt]:
    old, new = document(path, before).lines, document(path, after).lines
    spans: list[Change] = []
    for change in compare(old, new):
        above = min(_CONTEXT, change.old_start)
        span = Change(
            change.old_start - above, change.old_end + _CONTEXT, change.new_start - above, change.new_end + _CONTEXT
        )
        if spans and span.old_start < spans[-1].old_end:
            earlier = spans.pop()
            span = Change(earlier.old_start, span.old_end, earlier.new_start, span.new_end)
        spans.append(span)
    return [
        Excerpt("".join(old[old_start:old_end]), "".join(new[new_start:new_end]), new_start)
        for old_start, old_end, new_start, new_end in spans
    ]


def replayed(entry: Entry, found: list[Excerpt]) -> tuple[Entry, dict[int, int]] | None:
    """The file with the replacements, and how far each has shifted, by its old line. None unless each has one place."""
    data = entry.data
    shifts = {}
    for excerpt in found:
        old = encode(excerpt.old)
        position = data.find(old)
        if position < 0 or data.find(old, position + 1) >= 0 or (position > 0 and data[position - 1] != ord("\n")):
            return None
        shifts[excerpt.line] = data.count(b"\n", 0, position) - excerpt.line
        data = data[:position] + encode(excerpt.new) + data[position + len(old) :]
    return Entry(data, entry.mode), shifts


def shifted(hunk: MergedHunk, shifts: dict[int, int]) -> MergedHunk:
    above = [line for line in shifts if line < hunk.line]
    if not above:
        return hunk
    return replace(hunk, line=hunk.line + shifts[max(above)])
