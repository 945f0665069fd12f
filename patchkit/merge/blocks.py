"""Checks the placements of one file together: each may be fine, and the whole still garbled."""

from collections.abc import Iterator
from itertools import pairwise

from patchkit.merge import text
from patchkit.merge.cascade import Versions
from patchkit.merge.displaced import displacing_hunks
from patchkit.merge.document import Document
from patchkit.merge.hunk import Hunk, Placed, Placement


def unsound_hunks(placed: Placed, versions: Versions) -> set[Hunk]:
    unsound = {*_colliding(placed), *_undoing(placed), *_trapping(placed, versions.ours)}
    for group in _groups(placed):
        if not _is_intact(group, placed):
            unsound.update(group)
    return unsound.union(displacing_hunks(placed, versions))


def _in_order(placed: Placed) -> list[tuple[Hunk, Placement]]:
    pairs = [(hunk, one) for hunk, placements in placed.items() for one in placements if not one.is_absorbed]
    return sorted(pairs, key=lambda pair: (pair[1].file.path, pair[1].start, pair[1].end))


def _colliding(placed: Placed) -> Iterator[Hunk]:
    for (hunk, one), (next_hunk, following) in pairwise(_in_order(placed)):
        if one.file.path == following.file.path and following.start < one.end:
            yield from (hunk, next_hunk)


def _undoing(placed: Placed) -> Iterator[Hunk]:
    """Hunks that change the very lines by which another counts as absorbed, as where the patch moves a line."""
    absorbed = [(hunk, one) for hunk, placements in placed.items() for one in placements if one.is_absorbed]
    for hunk, one in _in_order(placed):
        for other_hunk, other in absorbed:
            shown_by = range(other.start, other.start + len(other.hunk.added))
            if one.file.path == other.file.path and one.start < shown_by.stop and shown_by.start < one.end and shown_by:
                yield from (hunk, other_hunk)


def _groups(placed: Placed) -> Iterator[list[Hunk]]:
    """Hunks that only balance together, such as an `#if` and its `#endif`."""
    depth = text.BALANCED
    group = []
    for hunk in placed:
        change = text.nesting(hunk.added, hunk.base.path).minus(text.nesting(hunk.removed, hunk.base.path))
        if change == text.BALANCED:
            continue
        group.append(hunk)
        depth = depth.plus(change)
        if depth == text.BALANCED:
            yield group
            group = []


def _is_intact(group: list[Hunk], placed: Placed) -> bool:
    """All of the group is absorbed, or all of it stands in its order, around lines that nest as before."""
    if not all(placed[hunk] for hunk in group):
        return False
    placements = [one for hunk in group for one in placed[hunk]]
    if any(one.is_absorbed for one in placements):
        return all(one.is_absorbed for one in placements)
    for one, following in pairwise(placements):
        if one.file.path != following.file.path or following.start < one.start:
            return False
    base, first, last = group[0].base, placements[0], placements[-1]
    was, now = base.lines[group[0].start : group[-1].end], first.file.lines[first.start : last.end]
    if text.nesting(was, base.path) != text.nesting(now, base.path):
        return False
    return text.leaves_block(was, base.path) == text.leaves_block(now, base.path)


def _trapping(placed: Placed, ours: Document) -> Iterator[Hunk]:
    """Hunks that would leave a new line of upstream's in another kind of scope: a member in a function, say."""
    if not any(_changes_blocks(hunk) for hunk in placed):
        return
    for (hunk, one), (next_hunk, following) in pairwise(_in_order(placed)):
        piece, base = one.hunk, one.hunk.base
        if one.file.path != following.file.path:
            continue
        between = one.file.squeezed_in(range(one.end, following.start))
        known = {"", *base.squeezed_in(range(piece.end, following.hunk.start))}
        if known.issuperset(between):
            continue
        if base.scope_of(piece.end, piece.end) is not ours.scope_of(piece.our_end, piece.our_end):
            yield from (hunk, next_hunk)


def _changes_blocks(hunk: Hunk) -> bool:
    removed = "".join(hunk.removed)
    return "{" in removed or "}" in removed or not text.is_one_block(hunk.added, hunk.base.path)
