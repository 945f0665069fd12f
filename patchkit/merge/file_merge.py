"""Merges the changes that a patch makes to one text file."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from patchkit.merge import markers
from patchkit.merge.blocks import unsound_hunks
from patchkit.merge.cascade import Cascade, Versions
from patchkit.merge.clashes import Clashes
from patchkit.merge.conflicts import with_conflicts
from patchkit.merge.document import Document
from patchkit.merge.duplicates import unless_duplicate
from patchkit.merge.git_merge import git_merge
from patchkit.merge.gone import deleted_lines_survive, is_gone_with_its_file
from patchkit.merge.hunk import Hunk, Placed, Placement, absorbed_at, hunks_between
from patchkit.merge.moves import Moves
from patchkit.merge.scopes import is_in_own_definition, overlaps_its_definition, was_split_off
from patchkit.results import State
from patchkit.support.trees import Entry


@dataclass
class FileMerge:
    versions: Versions
    moves: Moves

    @cached_property
    def hunks(self) -> list[Hunk]:
        return hunks_between(self.versions.base, self.versions.ours)

    @cached_property
    def git_result(self) -> bytes | None:
        """None where git's merge finds a conflict."""
        base, ours, theirs = self.versions.base, self.versions.ours, self.versions.theirs
        if theirs is None:
            return None
        if theirs.text in (base.text, ours.text):
            return ours.entry.data
        return git_merge(base.entry.data, ours.entry.data, theirs.entry.data)

    def placements(self, patch_lines: Collection[str], may_drop: bool) -> list[Placement]:
        """`patch_lines` are all that the patch adds, in any file. `may_drop` lets hunks go with a removed file."""
        base, ours, theirs = self.versions.base, self.versions.ours, self.versions.theirs
        if theirs and theirs.text == ours.text:
            return [absorbed_at(hunk, theirs, hunk.our_start) for hunk in self.hunks]
        if theirs and theirs.text == base.text:
            return [Placement(hunk, theirs, hunk.start, hunk.end, hunk.added, State.CARRIED) for hunk in self.hunks]

        cascades = {hunk: Cascade(hunk, self.versions, self.moves) for hunk in self.hunks}
        placed = {hunk: cascade.run() for hunk, cascade in cascades.items()}
        if theirs is None and may_drop and self._is_gone(placed):
            return [self._dropped(hunk) for hunk in self.hunks]
        placed = _unless_duplicates(self._carried_if_git_agrees(placed))
        placed.update({hunk: [] for hunk in unsound_hunks(placed, self.versions)})
        if not all(placed.values()):
            placed = self._as_git_places_them() or placed

        clashes = Clashes(ours, self.moves, patch_lines)
        reasons = {}
        for hunk, placements in placed.items():
            for reason in filter(None, map(clashes.reason, placements)):
                reasons[hunk] = reason
        return with_conflicts(placed, reasons, lambda hunk: cascades[hunk].alignment_for_markers())

    def _is_gone(self, placed: Placed) -> bool:
        return not any(placed.values()) and all(is_gone_with_its_file(hunk, self.moves) for hunk in placed)

    def _dropped(self, hunk: Hunk) -> Placement:
        nothing = Document(hunk.base.path, Entry(b"", hunk.base.entry.mode))
        reason = "upstream removed this file and its code, so the change is dropped"
        return Placement(hunk, nothing, 0, 0, [], State.MERGED, reason)

    def _carried_if_git_agrees(self, placed: Placed) -> Placed:
        """Two diffs may differ on what is next to a hunk. If git gives the same bytes, they need no review."""
        placements = [one for found in placed.values() for one in found]
        if not any(one.state == State.MERGED for one in placements) or self.git_result is None:
            return placed
        if not all(placed.values()) or len({one.file.path for one in placements}) > 1:
            return placed
        if markers.write(markers.in_order(placements))[0] != Entry(self.git_result).text:
            return placed
        return {hunk: [_as_carried(one) for one in found] for hunk, found in placed.items()}

    def _as_git_places_them(self) -> Placed | None:
        """git's clean result, if it passes the checks that the cascade's must pass."""
        theirs = self.versions.theirs
        if theirs is None or self.git_result is None:
            return None
        placed: Placed = {hunk: [] for hunk in self.hunks}
        for change in hunks_between(theirs, Document(theirs.path, Entry(self.git_result))):
            placement = self._traced(change, placed)
            if placement is None:
                return None
            placed[placement.hunk].append(placement)
        for hunk, placements in placed.items():
            if not placements:
                placement = self._absorbed_by_git(hunk)
                if placement is None:
                    return None
                placements.append(placement)
        placed = _unless_duplicates(placed)
        if unsound_hunks(placed, self.versions):
            return None
        return placed

    def _traced(self, change: Hunk, placed: Placed) -> Placement | None:
        """A change that git made to theirs, as the placement of the hunk that it most likely comes from."""

        def distance(hunk: Hunk) -> tuple[bool, bool, int]:
            shared = set(hunk.added) & set(change.added) | set(hunk.removed) & set(change.removed)
            return not _is_same_change(hunk, change), bool(placed[hunk]), -len(shared)

        for hunk in sorted(self.hunks, key=distance):
            placement = Placement(hunk, change.base, change.start, change.end, change.added, State.CARRIED)
            if is_in_own_definition(placement, self.moves) or was_split_off(placement, self.moves):
                return placement
            if overlaps_its_definition(placement) and not _is_same_change(hunk, change):
                return placement
            if not _is_same_change(hunk, change):
                break
        return None

    def _absorbed_by_git(self, hunk: Hunk) -> Placement | None:
        """git made no change for this hunk, so upstream made the same one; perhaps in a twin, or by moving lines."""
        alignment = self.versions.alignment
        assert alignment
        placement = absorbed_at(hunk, alignment.theirs, alignment.between_kept(hunk.start, hunk.end).new_start)
        if not is_in_own_definition(placement, self.moves):
            return None
        if hunk.is_deletion and deleted_lines_survive(placement, self.moves):
            return None
        return placement


def _is_same_change(one: Hunk, other: Hunk) -> bool:
    return (one.added, one.removed) == (other.added, other.removed)


def _unless_duplicates(placed: Placed) -> Placed:
    return {hunk: [unless_duplicate(one) for one in placements] for hunk, placements in placed.items()}


def _as_carried(placement: Placement) -> Placement:
    if placement.is_absorbed:
        return placement
    return replace(placement, state=State.CARRIED, reason="")
