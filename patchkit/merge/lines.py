"""Places a hunk by one alignment: a cascade of attempts, surest first."""

from itertools import pairwise

from patchkit.merge import replacement
from patchkit.merge.absorbed import absorbed
from patchkit.merge.alignment import Alignment, pair_lines
from patchkit.merge.hunk import Hunk, Placement
from patchkit.merge.insertion import insert
from patchkit.merge.layout import NEIGHBOURS_CHANGED
from patchkit.results import State
from patchkit.syntax.linediff import Change

_FOR_INSERTIONS = (absorbed, insert)
_FOR_REPLACEMENTS = (
    absorbed,
    replacement.replace_kept_lines,
    replacement.delete_edited_lines,
    replacement.follow_renames,
    replacement.merge_edited_lines,
    replacement.merge_rewrapped_lines,
    replacement.replace_reformatted_lines,
)


def place(hunk: Hunk, alignment: Alignment) -> list[Placement]:
    """Empty where every attempt declines."""
    whole = _place_whole(hunk, alignment)
    if whole:
        return [whole]
    return _place_in_pieces(hunk, alignment)


def _place_whole(hunk: Hunk, alignment: Alignment) -> Placement | None:
    attempts = _FOR_INSERTIONS if hunk.is_insertion else _FOR_REPLACEMENTS
    for attempt in attempts:
        placement = attempt(hunk, alignment)
        if placement:
            return placement
    return None


def _place_in_pieces(hunk: Hunk, alignment: Alignment) -> list[Placement]:
    pieces = _pieces(hunk)
    if len(pieces) <= 1:
        return []
    placements = []
    for piece in pieces:
        placement = _place_whole(piece, alignment)
        if placement is None:
            return []
        if placement.state == State.CARRIED:
            placement = placement.merged_because(NEIGHBOURS_CHANGED)
        placements.append(placement)
    # Each side made room for a last item of its own, with the same comma or backslash. Both need one more.
    if any(one.is_absorbed for one in placements) and any(_shares_its_spot(one, alignment) for one in placements):
        return []
    return placements


def _shares_its_spot(placement: Placement, alignment: Alignment) -> bool:
    piece = placement.hunk
    if not piece.is_insertion or placement.is_absorbed:
        return False
    stretch = alignment.between_known(piece.start, piece.end)
    return stretch.new_start < stretch.new_end


def _pieces(hunk: Hunk) -> list[Hunk]:
    """A hunk that edits several lines one by one is cut at those lines."""
    edited = pair_lines(hunk.base.lines, hunk.added, Change(hunk.start, hunk.end, 0, len(hunk.added)))
    cuts = [(hunk.start, 0)]
    for line, index in sorted(edited.items()):
        cuts += [(line, index), (line + 1, index + 1)]
    cuts.append((hunk.end, len(hunk.added)))
    pieces = [
        Hunk(hunk.base, start, end, hunk.added[first:last], hunk.our_start + first)
        for (start, first), (end, last) in pairwise(cuts)
    ]
    return [piece for piece in pieces if piece.added != piece.removed]
