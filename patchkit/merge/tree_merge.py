"""A three-way merge of trees: what a patch did to the base is done to upstream's new tree."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from patchkit.merge import markers
from patchkit.merge.callers import outdated_call
from patchkit.merge.cascade import Versions
from patchkit.merge.counts import Counts, Recount, separators
from patchkit.merge.document import Document, document
from patchkit.merge.file_merge import FileMerge
from patchkit.merge.hunk import Placement
from patchkit.merge.merged import Conflict, Lines, Merged, MergedHunk
from patchkit.merge.moves import Moves, unique_lines_near
from patchkit.merge.whole_files import WholeFiles, is_text
from patchkit.results import State
from patchkit.support.cache import digest
from patchkit.support.trees import Changes, Entry


def merge_trees(moves: Moves, changes: Changes, renames: Mapping[str, str]) -> Merged:
    """`changes` are the patch's, to `moves.base`. `renames` maps its new names to old ones."""
    return _TreeMerge(moves, changes, renames).run()


class _TreeMerge:
    def __init__(self, moves: Moves, changes: Changes, renames: Mapping[str, str]) -> None:
        self.moves, self.changes = moves, changes
        # A rename still is one where upstream has just one of the two names. Else it is a deletion and a new file.
        self.renames = {
            new: old
            for new, old in renames.items()
            if changes.get(new) and bool(moves.theirs.get(old)) != bool(moves.theirs.get(new))
        }
        self.merged = Merged()
        self.whole_files = WholeFiles(moves, self.merged)
        self.edits: list[FileMerge] = []
        self.placements: dict[str, list[Placement]] = defaultdict(list)

    def run(self) -> Merged:
        for path, ours in sorted(self.changes.items()):
            self._sort_change(path, ours)
        self._merge_edits()
        self._ask_git()
        self._refuse_outdated_calls()
        for path in self.placements:
            self._write(path)
        for new, old in self.renames.items():
            self._rename(old, new)
        self._flag_what_git_refuses()
        return self.merged

    def _sort_change(self, path: str, ours: Entry | None) -> None:
        """Whole files are dealt with at once. Edits wait, as they are merged with knowledge of each other."""
        source = self.renames.get(path, path)
        base = self.moves.base.get(source)
        if ours == base or (ours is None and path in self.renames.values()):
            return
        if base and ours:
            their_path = source if self.moves.theirs.get(source) else path
            self._add_edit(source, base, ours, their_path)
        elif base:
            self.whole_files.delete(path, base)
        elif ours:
            self.whole_files.create(path, ours)

    def _add_edit(self, path: str, base: Entry, ours: Entry, their_path: str) -> None:
        their_entry = self.moves.theirs.get(their_path)
        if not all(map(is_text, (base, ours, their_entry))):
            self.whole_files.replace(their_path, base, ours, their_entry)
            return
        theirs = document(their_path, their_entry) if their_entry else self.moves.renamed(document(path, base))
        if ours.mode != base.mode:
            self.whole_files.change_mode(path, base, ours.mode, theirs)
        if ours.data != base.data:
            self.edits.append(FileMerge(Versions(document(path, base), document(path, ours), theirs), self.moves))

    def _merge_edits(self) -> None:
        patch_lines = self._added_lines()
        # A patch whose every file is gone has lost its point, which is for a person to say.
        may_drop = bool(self.merged.changes) or any(edit.versions.theirs for edit in self.edits)
        # A count that both sides changed is taken out, and settled once its list has been merged.
        counts = Counts(self.edits)
        recounts: list[Recount] = []
        for edit in self.edits:
            own_recounts = counts.recounts(edit)
            recounts += own_recounts
            for placement in _without(own_recounts, edit).placements(patch_lines, may_drop):
                self.placements[placement.file.path].append(_noting_rename(placement, edit.versions))

        changing = [one for placements in self.placements.values() for one in placements if not one.is_absorbed]
        adds_items = any(separators(one.lines) != separators(markers.their_side(one)) for one in changing)
        merged_file = cache(self._merged_file)
        for placement in [recount.placement(merged_file, adds_items) for recount in recounts]:
            self.placements[placement.file.path].append(placement)

    def _ask_git(self) -> None:
        """Whether it would have stopped. One file settles that, so the likeliest are asked about first."""
        placements = [one for found in self.placements.values() for one in found]
        doubted = {one.hunk.base.path for one in placements if one.state in (State.MERGED, State.CONFLICT)}
        for edit in sorted(self.edits, key=lambda edit: edit.versions.base.path not in doubted):
            if edit.git_result is None:
                self.merged.beyond_git.append(edit.versions.base.path)
                if doubted:
                    return

    def _refuse_outdated_calls(self) -> None:
        """Only where git would have stopped: elsewhere a wrong result is git's too, and is left to the compiler."""
        if not self.merged.beyond_git:
            return
        for placements in self.placements.values():
            for index, one in enumerate(placements):
                if one.state != State.CONFLICT and (reason := outdated_call(one)):
                    placements[index] = replace(one, state=State.CONFLICT, reason=reason, base_lines=one.hunk.removed)

    def _added_lines(self) -> list[str]:
        lines = [line for edit in self.edits for hunk in edit.hunks for line in hunk.added]
        for path, ours in self.changes.items():
            if ours and is_text(ours) and path not in self.renames and not self.moves.base.get(path):
                lines += document(path, ours).lines
        return lines

    def _merged_file(self, path: str) -> Document:
        entry = self.moves.theirs.get(path) or Entry(b"")
        if self.placements.get(path):
            entry = markers.write(markers.in_order(self.placements[path]))[0]
        return Document(path, entry)

    def _write(self, path: str) -> None:
        ordered = markers.in_order(self.placements[path])
        written, numbers = markers.write(ordered)
        for one, number in zip(ordered, numbers, strict=True):
            theirs = Lines(path, one.start, one.end)
            self.merged.hunks.append(MergedHunk(path, number, one.state, one.reason, theirs, self._lost_line(one)))
        # The mode may have been merged already.
        entry = self.merged.changes.get(path) or ordered[0].file.entry
        if written.data != entry.data:
            self.merged.changes[path] = written if written.mode == entry.mode else Entry(written.data, entry.mode)

        conflicts = [one for one in ordered if one.state == State.CONFLICT]
        if conflicts:
            sides = (markers.base_side, markers.our_side, markers.their_side)
            base_entry, ours, their_entry = (Entry(markers.write(ordered, side)[0].data, entry.mode) for side in sides)
            fingerprint = digest([[side(one) for side in sides] for one in conflicts])
            exists = self.moves.theirs.get(path) is not None
            self.merged.conflicts[path] = Conflict(base_entry, ours, their_entry if exists else None, fingerprint)

    def _lost_line(self, placement: Placement) -> tuple[str, str] | None:
        if placement.state != State.CONFLICT:
            return None
        hunk, base = placement.hunk, placement.hunk.base
        now = self.moves.theirs.get(base.path)
        kept = document(base.path, now).counts if now else {}
        touching = range(hunk.start - 1, hunk.end + 1)
        lost = [line for line in unique_lines_near(hunk) if line in touching and base.squeezed[line] not in kept]
        lost.sort(key=lambda line: not hunk.start <= line < hunk.end)
        return (base.path, base.lines[lost[0]].strip()) if lost else None

    def _rename(self, old: str, new: str) -> None:
        merged = self.merged
        if self.moves.theirs.get(new):
            merged.hunks.append(MergedHunk(new, 0, State.RETIRED, "upstream has renamed it too"))
            return
        merged.changes[new] = merged.changes.get(old) or self.moves.theirs.get(old)
        merged.changes[old] = None
        if old in merged.conflicts:
            merged.conflicts[new] = merged.conflicts.pop(old)
        for index, hunk in enumerate(merged.hunks):
            if hunk.file == old:
                merged.hunks[index] = replace(hunk, file=new)
        merged.hunks.append(MergedHunk(new, 0, State.CARRIED))

    def _flag_what_git_refuses(self) -> None:
        """However plain the merge looked, it is worth a review if git would have stopped at it."""
        states = {hunk.state for hunk in self.merged.hunks}
        if states - {State.RETIRED} == {State.CARRIED}:
            for path in self.merged.beyond_git:
                self.merged.hunks.append(MergedHunk(path, 0, State.MERGED, "git's own merge finds a conflict here"))


def _without(recounts: list[Recount], edit: FileMerge) -> FileMerge:
    """The same merge, as if the patch had left those counts alone."""
    if not recounts:
        return edit
    ours = edit.versions.ours
    lines = list(ours.lines)
    for recount in recounts:
        lines[recount.hunk.our_start] = recount.hunk.removed[0]
    without = Document(ours.path, ours.entry.with_text("".join(lines)))
    return FileMerge(replace(edit.versions, ours=without), edit.moves)


def _noting_rename(placement: Placement, versions: Versions) -> Placement:
    theirs = versions.theirs
    if theirs and theirs.path != versions.base.path and placement.file.path == theirs.path:
        return placement.merged_because(f"upstream renamed the file from {versions.base.path}")
    return placement
