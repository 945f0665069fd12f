"""Carries one step from the old tree to the new one."""

import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from patchkit.bump.backports import Backports
from patchkit.bump.carried import Carried, Method
from patchkit.bump.unneeded import probably_unneeded
from patchkit.ggml.setting import Setting
from patchkit.merge.document import Document
from patchkit.merge.hunk import Placement
from patchkit.merge.merged import Lines, Merged, MergedHunk
from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import merge_trees
from patchkit.patching.model import Step, Verdict
from patchkit.results import State
from patchkit.support.trees import Overlay, Tree
from patchkit.support.wording import listed

_BY_ANCHORS = {State.APPLIES: State.CARRIED, State.APPLIED: State.RETIRED}


@dataclass
class StepMerger:
    changed: Collection[str] = ()
    """The paths in which the two pins differ: where to look for code that moved."""
    setting: Setting = field(default_factory=Setting)
    backports: Backports | None = None
    is_trial: bool = False
    recent: dict[tuple[Document, ...], list[Placement]] = field(default_factory=dict)

    def moves(self, base: Tree, theirs: Overlay) -> Moves:
        return Moves(base, theirs, {*self.changed, *theirs.changes}, self.recent, self.is_trial)

    def merge(self, blank: Carried, was: Verdict, old: Overlay) -> Carried:
        """`was` is what the step does to `old`, the old tree with the steps before it."""
        step, new = blank.step, blank.before
        if not step.has_base or was.state != State.APPLIES:
            return replace(blank, merged=_by_anchors(step, new), method=Method.UNCHANGED)
        if is_untouched(step, old, new):
            hunks = [MergedHunk(hunk.file, hunk.line, State.CARRIED) for hunk in was.hunks]
            carried = replace(blank, merged=Merged(hunks, was.changes), method=Method.UNCHANGED)
        else:
            carried = self._three_way(blank, was, old)
        if carried.state == State.RETIRED or step.metadata.needed_while:
            return carried
        return self._noting_unneeded(carried, old)

    def _three_way(self, blank: Carried, was: Verdict, old: Overlay) -> Carried:
        moves = self.moves(old, blank.before)
        carried = replace(blank, merged=merge_trees(moves, was.changes, blank.step.renames(old)))
        if self.backports and carried.state in (State.MERGED, State.CONFLICT):
            carried = self.backports.through_upstream(carried, was.changes, moves)
        if carried.state == State.MERGED and not carried.after.differences(blank.before):
            # All that was not absorbed went with a file that upstream removed.
            return replace(carried, merged=carried.merged.relabelled(State.MERGED, State.RETIRED))
        return carried

    def _noting_unneeded(self, carried: Carried, old: Overlay) -> Carried:
        reasons = dict(probably_unneeded(carried.step.file_diffs(old), old, carried.before, self.setting))
        if not reasons:
            return carried
        names = sorted({name for names in reasons.values() for name in names})
        reason = f"probably unneeded: upstream now maps or guards {listed(names)}, in {listed(list(reasons), 2)}"
        return replace(carried, note="; ".join(filter(None, [carried.note, reason])))


def _by_anchors(step: Step, new: Overlay) -> Merged:
    """For a rule, or a diff that changes nothing in the old tree: it is matched again, never rewritten."""
    verdict = step.apply(new, new.base)
    merged = Merged()
    for hunk in verdict.hunks:
        lines = Lines(hunk.file, max(hunk.line - 1, 0), hunk.line)
        state = _BY_ANCHORS.get(hunk.state, State.CONFLICT)
        merged.hunks.append(MergedHunk(hunk.file, hunk.line, state, hunk.message, lines))
    if not verdict.state.failed:
        merged.changes = verdict.changes
    return merged


def is_untouched(step: Step, old: Tree, new: Tree) -> bool:
    """Upstream changed none of its files, and did not move the folder of any that it creates."""
    if any(old.get(path) != new.get(path) for path in step.touched_files(old)):
        return False
    folders = {posixpath.dirname(file.path) for file in step.file_diffs(old) if file.old is None}
    return not any(folder and old.paths(folder) and not new.paths(folder) for folder in folders)
