"""Decides which lines go between the markers of each conflict: those in dispute, and no more."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from patchkit.merge.alignment import Alignment
from patchkit.merge.document import Document
from patchkit.merge.hunk import Hunk, Placed, Placement
from patchkit.results import State
from patchkit.support.trees import Entry
from patchkit.syntax.linediff import Change

# About a screen. Of a longer stretch that upstream rewrote, markers show only the hunk and its context.
_MOST_LINES = 40
_CONTEXT = 3
NOT_FOUND_ELSEWHERE = ", and this code was not found elsewhere"


@dataclass(frozen=True)
class _Dispute:
    file: Document
    lines: Change
    """Of the base, and of `file`."""
    hunks: list[Hunk]
    reason: str

    def meets(self, other: "_Dispute") -> bool:
        mine, theirs = self.lines, other.lines
        if self.file.path != other.file.path or mine.new_end < theirs.new_start or theirs.new_end < mine.new_start:
            return False
        if mine == theirs or (mine.old_start < theirs.old_end and theirs.old_start < mine.old_end):
            return True
        is_near = max(mine.old_start - theirs.old_end, theirs.old_start - mine.old_end) <= _MOST_LINES
        return is_near and mine.new_start < theirs.new_end and theirs.new_start < mine.new_end

    def joined(self, other: "_Dispute") -> "_Dispute":
        mine, theirs = self.lines, other.lines
        lines = Change(
            min(mine.old_start, theirs.old_start),
            max(mine.old_end, theirs.old_end),
            min(mine.new_start, theirs.new_start),
            max(mine.new_end, theirs.new_end),
        )
        return replace(self, lines=lines, hunks=self.hunks + other.hunks)


def with_conflicts(
    placed: Placed, clashes: dict[Hunk, str], alignment_for: Callable[[Hunk], Alignment | None]
) -> list[Placement]:
    """All placements, with a conflict for each hunk that has none or that clashes. Those that overlap share one."""
    failed, settled = [], []
    for hunk, placements in placed.items():
        if not placements:
            failed.append(_unplaced(hunk, alignment_for(hunk)))
        elif hunk in clashes:
            failed.append(_as_placed(hunk, placements, clashes[hunk]))
        else:
            settled.append(_as_placed(hunk, placements, ""))
    conflicts = []
    while failed:
        dispute = failed.pop(0)
        # A hunk that was placed inside the disputed lines must be shown on the patch's side of them.
        while others := [other for other in failed + settled if dispute.meets(other)]:
            for other in others:
                dispute = dispute.joined(other)
            failed = [other for other in failed if other not in others]
            settled = [other for other in settled if other not in others]
        conflicts.append(_conflict(dispute))
    return [one for dispute in settled for one in placed[dispute.hunks[0]]] + conflicts


def _as_placed(hunk: Hunk, placements: list[Placement], reason: str) -> _Dispute:
    start, end = min(one.start for one in placements), max(one.end for one in placements)
    return _Dispute(placements[0].file, Change(hunk.start, hunk.end, start, end), [hunk], reason)


def _unplaced(hunk: Hunk, alignment: Alignment | None) -> _Dispute:
    base = hunk.base
    near_start, near_end = max(hunk.start - _CONTEXT, 0), min(hunk.end + _CONTEXT, len(base.lines))
    if alignment is None:
        nothing = Document(base.path, Entry(b"", base.entry.mode))
        reason = f"upstream removed this file{NOT_FOUND_ELSEWHERE}"
        return _Dispute(nothing, Change(near_start, near_end, 0, 0), [hunk], reason)

    old_start, old_end, new_start, new_end = alignment.between_known(hunk.start, hunk.end)
    theirs = alignment.theirs.lines[new_start:new_end]
    if theirs == base.lines[old_start:old_end]:
        reason = "upstream changed the code that these lines belong to"
    elif not theirs:
        reason = "upstream removed the same lines"
    elif old_start == old_end:
        reason = "upstream added other lines at the same spot"
    else:
        reason = "upstream changed the same lines"
    if len(theirs) > _MOST_LINES + len(hunk.removed):
        reason = f"upstream has {len(theirs)} other lines here, which follow the markers"
        new_end = new_start
    if old_end - old_start > _MOST_LINES + len(hunk.removed):
        old_start, old_end = max(old_start, near_start), min(old_end, near_end)
    return _Dispute(alignment.theirs, Change(old_start, old_end, new_start, new_end), [hunk], reason)


def _conflict(dispute: _Dispute) -> Placement:
    hunks = sorted(dispute.hunks, key=lambda hunk: hunk.start)
    old_start, old_end, start, end = dispute.lines
    base = hunks[0].base.lines[old_start:old_end]
    ours = list(base)
    for hunk in reversed(hunks):
        ours[hunk.start - old_start : hunk.end - old_start] = hunk.added
    whole = Hunk(hunks[0].base, hunks[0].start, hunks[-1].end, ours, hunks[0].our_start)
    return narrowed(Placement(whole, dispute.file, start, end, ours, State.CONFLICT, dispute.reason, base))


def narrowed(conflict: Placement) -> Placement:
    """Lines that both sides begin or end with are not in dispute."""
    ours, base, theirs = list(conflict.lines), list(conflict.base_lines), conflict.file.lines
    start, end = conflict.start, conflict.end
    if ours == theirs[start:end]:
        return conflict
    while ours and start < end and ours[0] == theirs[start]:
        if base[:1] == ours[:1]:
            del base[0]
        del ours[0]
        start += 1
    while ours and start < end and ours[-1] == theirs[end - 1]:
        if base[-1:] == ours[-1:]:
            del base[-1]
        del ours[-1]
        end -= 1
    return replace(conflict, start=start, end=end, lines=ours, base_lines=base)
