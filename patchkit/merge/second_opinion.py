"""Turns git's clean merge of a file into placements, if it passes the checks that the cascade's must pass."""

from dataclasses import dataclass
from functools import cached_property

from patchkit.merge.alignment import Alignment
from patchkit.merge.blocks import unsound_hunks
from patchkit.merge.cascade import Versions
from patchkit.merge.displaced import lines_of
from patchkit.merge.document import Document
from patchkit.merge.duplicates import unless_duplicates
from patchkit.merge.gone import deleted_lines_survive
from patchkit.merge.hunk import Hunk, Placed, Placement, absorbed_at, hunks_between
from patchkit.merge.moves import Moves
from patchkit.merge.scopes import is_in_own_definition, was_split_off
from patchkit.results import State


@dataclass
class SecondOpinion:
    versions: Versions
    alignment: Alignment
    hunks: list[Hunk]
    result: Document
    """git's."""
    moves: Moves

    def placed(self) -> Placed | None:
        return self._hunk_by_hunk() or self._definition_by_definition()

    @cached_property
    def _changes(self) -> list[Hunk]:
        """What git did to theirs."""
        return hunks_between(self.alignment.theirs, self.result)

    def _hunk_by_hunk(self) -> Placed | None:
        placed: Placed = {hunk: [] for hunk in self.hunks}
        for change in self._changes:
            placements = (_as_placement(change, hunk) for hunk in self._origins(change, placed))
            sound = [
                one for one in placements if is_in_own_definition(one, self.moves) or was_split_off(one, self.moves)
            ]
            if not sound:
                return None
            placed[sound[0].hunk].append(sound[0])
        for hunk, found in placed.items():
            if found:
                continue
            absorbed = self._absorbed(hunk)
            if absorbed is None:
                return None
            found.append(absorbed)
        placed = unless_duplicates(placed)
        if unsound_hunks(placed, self.versions):
            return None
        return placed

    def _definition_by_definition(self) -> Placed | None:
        """Where definitions moved, two diffs cut their hunks differently. What each definition holds still tells."""
        base, ours, theirs = self.versions.base, self.versions.ours, self.alignment.theirs
        names = _names_touched(self.hunks, ours) | _names_touched(self._changes, self.result)
        if not names or not any(hunk.region is None for hunk in self.hunks):
            return None
        for name in names:
            was, our_lines, their_lines, merged = (
                lines_of(side, side.regions_named(name)) for side in (base, ours, theirs, self.result)
            )
            is_new_on_both_sides = our_lines and their_lines and not was
            if is_new_on_both_sides or merged + was != our_lines + their_lines:
                return None
        placed: Placed = {}
        for change in self._changes:
            hunk = self._origins(change, placed)[0]
            placed.setdefault(hunk, []).append(_as_placement(change, hunk))
        return unless_duplicates(placed)

    def _origins(self, change: Hunk, placed: Placed) -> list[Hunk]:
        """The hunks that a change of git's may come from: those that read the same, or else the nearest."""
        same = [hunk for hunk in self.hunks if (hunk.added, hunk.removed) == (change.added, change.removed)]
        if same:
            return sorted(same, key=lambda hunk: bool(placed.get(hunk)))

        def shared_lines(hunk: Hunk) -> int:
            return len(set(hunk.added) & set(change.added)) + len(set(hunk.removed) & set(change.removed))

        return [max(self.hunks, key=shared_lines)]

    def _absorbed(self, hunk: Hunk) -> Placement | None:
        """git made no change for this hunk, so upstream made the same one; but perhaps in a twin, or by a move."""
        line = self.alignment.between_kept(hunk.start, hunk.end).new_start
        placement = absorbed_at(hunk, self.alignment.theirs, line)
        if not is_in_own_definition(placement, self.moves):
            return None
        if hunk.is_deletion and deleted_lines_survive(placement, self.moves):
            return None
        return placement


def _as_placement(change: Hunk, origin: Hunk) -> Placement:
    return Placement(origin, change.base, change.start, change.end, change.added, State.CARRIED)


def _names_touched(hunks: list[Hunk], after: Document) -> set[str]:
    names = set()
    for hunk in hunks:
        for side, start, end in ((hunk.base, hunk.start, hunk.end), (after, hunk.our_start, hunk.our_end)):
            regions = [side.region_of(start, start), *side.regions_starting_in(start, end)]
            names |= {region.name for region in regions if region}
    return names
