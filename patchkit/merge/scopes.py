"""Checks a place by the definition around it. A line diff alone can pair look-alike functions wrongly."""

from patchkit.merge import text
from patchkit.merge.document import Document, Region, Scope
from patchkit.merge.hunk import Placement
from patchkit.merge.moves import Moves
from patchkit.results import State

# Lower than for a file, as the diff has put the two in one place already.
_RENAMED_SHARE = 0.3
# A new function beside the old one may be a look-alike, unless it has this many times more of the old lines.
_SPLIT_LEAD = 2


def is_in_own_definition(placement: Placement, moves: Moves) -> bool:
    """In the definition that the hunk came from, renamed or not; or outside all, if it came from there."""
    base, theirs = placement.hunk.base, placement.file
    was, now = placement.hunk.region, _region_at(placement)
    if was is None:
        return now is None or placement.is_absorbed
    if now is None or was.scope is not now.scope:
        return False
    if was.name != now.name:
        return _is_renamed(placement, was, now) and not moves.namesakes(base, was).exist
    signature = theirs.lines[now.start].split()
    if signature == base.lines[was.start].split():
        return True
    return all(signature != base.lines[overload.start].split() for overload in base.regions_named(was.name))


def may_have_moved_there(placement: Placement) -> bool:
    """Code stays in its kind of scope, and does not move into a definition that already had a twin of it."""
    hunk, base = placement.hunk, placement.hunk.base
    was, now = hunk.region, _region_at(placement)
    if was is None or now is None:
        return was is None and now is None
    if was.scope is not now.scope:
        return False
    if placement.file.path != base.path:
        return True
    own_lines = set(base.squeezed[max(hunk.start - 1, 0) : hunk.end + 1])
    others = [region for region in base.regions_named(now.name) if region != was]
    return not any(own_lines.issubset(base.squeezed[other.start : other.end]) for other in others)


def was_split_off(placement: Placement, moves: Moves) -> bool:
    """Upstream made the code around the hunk a new function, and the old one no longer has it."""
    hunk, was = placement.hunk, placement.hunk.region
    if was is None or was.scope is not Scope.FUNCTION or not may_have_moved_there(placement):
        return False
    now, rest = _region_at(placement), moves.namesakes(hunk.base, was).alignment
    if now is None or rest is None:
        return False
    moved = _share_of_body(hunk.base, was, placement.file, now.span)
    return moved >= _RENAMED_SHARE and moved > _SPLIT_LEAD * _share_of_body(
        hunk.base, was, rest.theirs, rest.their_span
    )


def _is_renamed(placement: Placement, was: Region, now: Region) -> bool:
    """As opposed to removed, with a new definition in its place."""
    base = placement.hunk.base
    if base.regions_named(now.name):
        return False
    if placement.state == State.CARRIED:
        return True
    return _share_of_body(base, was, placement.file, now.span) >= _RENAMED_SHARE


def _share_of_body(base: Document, region: Region, file: Document, span: range) -> float:
    body = {line for line in base.squeezed[region.start + 1 : region.end] if text.names([line])}
    if not body:
        return 1
    return len(body.intersection(file.squeezed[span.start : span.stop])) / len(body)


def _region_at(placement: Placement) -> Region | None:
    region = placement.file.region_of(placement.start, placement.end)
    # An absorbed hunk has no lines of its own, and may sit at the edge of its definition.
    if region is None and placement.is_absorbed:
        return placement.file.region_of(placement.start, placement.start + 1)
    return region
