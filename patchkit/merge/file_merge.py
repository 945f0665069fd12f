"""Merges the changes that a patch makes to one text file."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from patchkit.merge import markers
from patchkit.merge.blocks import unsound_hunks
from patchkit.merge.cascade import Cascade, Versions
from patchkit.merge.clashes import Clashes
from patchkit.merge.conflicts import NOT_FOUND_ELSEWHERE, with_conflicts
from patchkit.merge.document import Document
from patchkit.merge.duplicates import unless_duplicates
from patchkit.merge.git_merge import git_merge
from patchkit.merge.gone import is_gone_with_its_file
from patchkit.merge.hunk import Hunk, Placed, Placement, absorbed_at, hunks_between
from patchkit.merge.moves import TELLING_LENGTH, Moves
from patchkit.merge.second_opinion import SecondOpinion
from patchkit.merge.text import squeeze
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
        # Running git costs more than these two cases do.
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

        if theirs and self._is_all_there(theirs):
            alignment = self.versions.alignment
            assert alignment
            return [
                absorbed_at(hunk, theirs, alignment.between_kept(hunk.start, hunk.end).new_start) for hunk in self.hunks
            ]

        if theirs is None:
            return self._by_cascade(patch_lines, may_drop)
        recent, key = self.moves.recent, (base, ours, theirs)
        if self.moves.is_trial and key in recent and all(one.file is theirs for one in recent[key]):
            return recent[key]
        recent[key] = self._by_cascade(patch_lines, may_drop)
        return recent[key]

    def _by_cascade(self, patch_lines: Collection[str], may_drop: bool) -> list[Placement]:
        ours, theirs = self.versions.ours, self.versions.theirs
        # Each hunk is placed alone. Then they are checked together, and last for what cannot compile.
        cascades = {hunk: Cascade(hunk, self.versions, self.moves) for hunk in self.hunks}
        placed = {hunk: cascade.run() for hunk, cascade in cascades.items()}
        if theirs is None and may_drop and self._is_gone(placed):
            return [self._dropped(hunk) for hunk in self.hunks]
        placed = unless_duplicates(self._carried_if_git_agrees(placed))
        placed.update({hunk: [] for hunk in unsound_hunks(placed, self.versions)})
        if not all(placed.values()):
            placed = self._as_git_places_them() or placed

        clashes = Clashes(ours, self.moves, patch_lines)
        reasons = {}
        for hunk, placements in placed.items():
            for reason in filter(None, map(clashes.reason, placements)):
                reasons[hunk] = reason
        merged = with_conflicts(placed, reasons, lambda hunk: cascades[hunk].alignment_for_markers())
        return [self._with_whereabouts(one) if one.state == State.CONFLICT else one for one in merged]

    def _with_whereabouts(self, conflict: Placement) -> Placement:
        is_in_own_file = conflict.file.path == conflict.hunk.base.path
        if is_in_own_file and (places := self.moves.whereabouts(conflict.hunk)):
            cause = conflict.reason.removesuffix(NOT_FOUND_ELSEWHERE)
            return replace(conflict, reason=f"{cause}; the code around it is now in {places}")
        return conflict

    def _is_all_there(self, theirs: Document) -> bool:
        """For a patch that moves code. Hunk by hunk, its deleted lines would seem to have survived."""
        ours = self.versions.ours
        removed = {squeeze(line) for hunk in self.hunks for line in hunk.removed}
        added = {squeeze(line) for hunk in self.hunks for line in hunk.added}
        if not any(len(line) >= TELLING_LENGTH for line in removed & added) or self.git_result != theirs.entry.data:
            return False
        return all(theirs.counts[line] == ours.counts[line] for line in removed | added if len(line) >= TELLING_LENGTH)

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
        if markers.write(markers.in_order(placements))[0].data != self.git_result:
            return placed
        return {hunk: [_as_carried(one) for one in found] for hunk, found in placed.items()}

    def _as_git_places_them(self) -> Placed | None:
        alignment = self.versions.alignment
        if alignment is None or self.git_result is None:
            return None
        result = Document(alignment.theirs.path, Entry(self.git_result))
        return SecondOpinion(self.versions, alignment, self.hunks, result, self.moves).placed()


def _as_carried(placement: Placement) -> Placement:
    if placement.is_absorbed:
        return placement
    return replace(placement, state=State.CARRIED, reason="")
