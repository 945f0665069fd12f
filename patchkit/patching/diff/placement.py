"""Decides where each hunk of one file belongs, or why it has no place."""

import itertools
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from patchkit.patching.model import FileDiff, Hunk, Placement
from patchkit.patching.target import Target, is_named_by
from patchkit.results import State
from patchkit.support.trees import Entry
from patchkit.syntax.linediff import Change, compare, moved_start

if TYPE_CHECKING:
    from patchkit.patching.diff.search import Search


def place_hunks(file: FileDiff, target: Target, original: Entry | None, nearest: bool = False) -> list[Placement]:
    """`original` is the file before the series. With `nearest`, line numbers break ties: the caller verifies."""
    placer = _Placer(file, target, original, nearest)
    placements = []
    drift = 0
    for hunk in file.hunks:
        placed = placer.place(hunk, hunk.old_start + drift)
        if placed.state == State.APPLIES:
            drift = placed.at - hunk.old_start
        elif placed.state == State.APPLIED:
            drift = placed.at - hunk.old_start + hunk.growth
        placements.append(placed)
    return _refuse_overlaps(file.hunks, _settle_by_order(file.hunks, placements, target))


class _Placer:
    def __init__(self, file: FileDiff, target: Target, original: Entry | None, nearest: bool) -> None:
        self.file = file
        self.target = target
        self.original = original
        self.nearest = nearest
        self.is_base = is_named_by(file.old_id, target.entry)
        self.is_result = not self.is_base and is_named_by(file.new_id, target.entry)

    @cached_property
    def search(self) -> "Search":
        # Imported here: a diff on the very file that it was cut from, the usual case, needs no search.
        from patchkit.patching.diff.search import Search

        return Search(self.file, self.target, explains=not self.nearest)

    def place(self, hunk: Hunk, stated: int) -> Placement:
        if self.is_base and self.target.holds(hunk.before, hunk.old_start):
            return Placement(State.APPLIES, hunk.old_start)
        if self.is_result and self.target.holds(hunk.after, hunk.new_start):
            return Placement(State.APPLIED, hunk.new_start)

        placed = self.search.place(hunk, stated)
        if self.nearest and placed.state == State.APPLIES:
            placed = self._if_undoable(hunk, placed.at, stated)
        if placed.state != State.APPLIES or placed.message:
            placed = self._follow(hunk) or placed
        if self.nearest and placed.candidates:
            placed = self._if_undoable(hunk, min(placed.candidates, key=lambda at: abs(at - stated)), stated)
        return placed

    def _if_undoable(self, hunk: Hunk, at: int, stated: int) -> Placement:
        """Putting deleted lines back always leads back to the tree, so it must not be taken for proof."""
        if self.search.is_done(hunk.reversed(), at, stated):
            return Placement(State.APPLIES, at)
        return Placement(State.STALE, at)

    @cached_property
    def _base(self) -> tuple[Target, list[Change]] | None:
        """Where the diff was cut from the file as it was before the series: that file, and the changes since."""
        if self.original is None or not is_named_by(self.file.old_id, self.original):
            return None
        base = Target(self.target.path, self.original)
        return base, compare(base.keys, self.target.keys)

    def _follow(self, hunk: Hunk) -> Placement | None:
        """Follows the hunk's lines through the earlier patches."""
        if self._base is None:
            return None
        base, changes = self._base
        at = moved_start(changes, hunk.old_start, hunk.old_start + len(hunk.before))
        if at is None or not base.holds(hunk.before, hunk.old_start):
            return None
        return Placement(State.APPLIES, at)


def _settle_by_order(hunks: tuple[Hunk, ...], placements: list[Placement], target: Target) -> list[Placement]:
    """Within one definition hunks keep their order, which tells repeated context apart."""
    numbers_by_candidates = defaultdict(list)
    for number, placed in enumerate(placements):
        if len(placed.candidates) > 1:
            numbers_by_candidates[tuple(placed.candidates)].append(number)

    settled = list(placements)
    for candidates, numbers in numbers_by_candidates.items():
        heading = target.heading_above(candidates[0])
        share_heading = heading == target.heading_above(candidates[-1])
        are_equal = len({hunks[number].lines for number in numbers}) == 1
        for rank, number in enumerate(numbers):
            in_one_definition = share_heading and bool(hunks[number].heading)
            if len(numbers) == len(candidates) and (in_one_definition or are_equal):
                settled[number] = Placement(State.APPLIES, candidates[rank])
            elif in_one_definition:
                fitting = _in_order(number, candidates, placements, target)
                if len(fitting) == 1:
                    settled[number] = Placement(State.APPLIES, fitting[0])
    return settled


def _in_order(number: int, candidates: tuple[int, ...], placements: list[Placement], target: Target) -> list[int]:
    """The candidates that lie below the definition's earlier hunks, and above its later ones."""
    heading = target.heading_above(candidates[0])
    below = -1
    above = len(target.lines)
    for other_number, other in enumerate(placements):
        if other.state.failed or target.heading_above(other.at) != heading:
            continue
        if other_number < number:
            below = max(below, other.at)
        else:
            above = min(above, other.at)
    return [at for at in candidates if below < at <= above]


def _refuse_overlaps(hunks: tuple[Hunk, ...], placements: list[Placement]) -> list[Placement]:
    spans = sorted(
        (placed.at + hunk.leading, placed.at + len(hunk.before) - hunk.trailing, number)
        for number, (hunk, placed) in enumerate(zip(hunks, placements, strict=True))
        if placed.state == State.APPLIES
    )
    checked = list(placements)
    for (start, end, _), (next_start, next_end, number) in itertools.pairwise(spans):
        if next_start < end or (start, end) == (next_start, next_end):
            checked[number] = Placement(State.AMBIGUOUS, next_start, "another hunk changes the same lines")
    return checked
