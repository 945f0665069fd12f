"""Undoes what editing by hand does to hunks: a wrong order, overlaps, and outdated numbers on the new side."""

from dataclasses import replace

from patchkit.patching.headings import can_be_heading, is_heading_of
from patchkit.patching.model import Hunk, Replacement


def in_order(hunks: list[Hunk]) -> tuple[Hunk, ...]:
    separate: list[Hunk] = []
    for hunk in sorted(hunks, key=lambda hunk: hunk.old_start):
        if separate and (joined := _joined(separate[-1], hunk)):
            separate[-1] = joined
        else:
            separate.append(hunk)

    ordered: list[Hunk] = []
    growth = 0
    for hunk in separate:
        heading = hunk.heading
        if ordered:
            heading = _heading_after(ordered[-1], heading)
        ordered.append(replace(hunk, new_start=max(0, hunk.old_start + growth), new_heading=heading))
        growth += hunk.growth
    return tuple(ordered)


def _joined(first: Hunk, second: Hunk) -> Hunk | None:
    """One hunk for two where the context of one shows lines that the other changes."""
    shift = second.old_start - first.old_start
    shared = len(first.before) - shift
    if shared <= min(first.trailing, second.leading):
        return None
    if first.before[shift:][: len(second.before)] != second.before[:shared]:
        return None

    before = first.before + second.before[shared:]
    changes = first.changes()
    changes += [Replacement(start + shift, end + shift, added) for start, end, added in second.changes()]
    lines: list[tuple[str, str]] = []
    position = 0
    for change in sorted(changes, key=lambda change: (change.start, change.end)):
        if change.start < position or changes.count(change) > 1:
            return None  # both change the same lines
        lines += [(" ", text) for text in before[position : change.start]]
        lines += [("-", text) for text in before[change.start : change.end]]
        lines += [("+", text) for text in change.added]
        position = change.end
    lines += [(" ", text) for text in before[position:]]
    return replace(first, lines=tuple(lines))


def _heading_after(previous: Hunk, heading: str) -> str:
    """What `heading` becomes where the previous hunk rewrites it, or puts a new one below it."""
    old = [line for line in previous.before if can_be_heading(line)]
    new = [line for line in previous.after if can_be_heading(line)]
    is_shared = is_heading_of(heading, old[-1]) if old else heading == previous.heading
    if not heading or not is_shared:
        return heading
    if new:
        return new[-1].strip()
    return previous.new_heading
