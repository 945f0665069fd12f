"""Tells a patch that upstream broke from one that only misses an earlier patch."""

from dataclasses import dataclass, replace
from functools import lru_cache

from patchkit.bump.carried import Carried
from patchkit.bump.step import StepMerger
from patchkit.merge import text
from patchkit.merge.tree_merge import merge_trees
from patchkit.patching.model import Hunk, Step, Verdict
from patchkit.results import State
from patchkit.support.files import encode
from patchkit.support.trees import Changes, Overlay, Tree
from patchkit.support.wording import listed


@dataclass(frozen=True)
class Missing:
    """A step that the old tree has and the new one lacks, as it failed or was skipped."""

    key: str
    name: str
    base: Tree
    changes: Changes
    is_skipped: bool


def blame_missing(carried: Carried, missing: list[Missing], was: Verdict, old: Overlay, merger: StepMerger) -> Carried:
    """Tries the step again as if the missing ones had won their conflicts. What goes away then is their doing."""
    if not missing or all(hunk.state == State.CARRIED for hunk in carried.merged.hunks):
        return carried
    merger = replace(merger, is_trial=True)
    hopeful = _with_missing(carried.before, missing, carried.step.touched_files(old), merger)
    retried = merger.merge(replace(carried, before=hopeful, note=""), was, old)
    names = listed(list(dict.fromkeys(one.name for one in missing)))
    lacks_lines = carried.state == State.CONFLICT and retried.state != State.CONFLICT

    if all(one.is_skipped for one in missing):
        if not lacks_lines:
            return carried
        why = f"it builds on {names}, which was skipped"
        return replace(carried, merged=carried.merged.relabelled(State.CONFLICT, State.CONFLICT, why))

    # A hunk that deletes an earlier patch's lines, or edits its file, only seems to have nothing left to do.
    seems_absorbed = carried.merged.count(State.RETIRED) > retried.merged.count(State.RETIRED)
    lacks_file = any(hopeful.get(path) and not carried.before.get(path) for path in hopeful.changes)
    if retried.state != State.CONFLICT and (lacks_lines or seems_absorbed or lacks_file):
        why = f"it builds on {names}, which must be resolved first"
        merged = carried.merged
        for state in (State.CONFLICT, State.MERGED, State.RETIRED):
            merged = merged.relabelled(state, State.BLOCKED, why)
        return replace(carried, merged=merged, note=why)
    if carried.state.failed == retried.state.failed:
        # The bump stops before this step, so only its report counts: and that of the retry is the true one.
        return replace(carried, merged=replace(carried.merged, hunks=retried.merged.hunks), note=retried.note)
    return carried


def may_build_on(step: Step, missing: Missing, old: Tree) -> bool:
    """Sharing a large file means little, and trying again costs a merge for each missing step."""
    if not step.has_base:
        return not step.touched_files(old).isdisjoint(missing.changes)
    for file in step.file_diffs(old):
        for path in file.paths & missing.changes.keys():
            before, after = missing.base.get(path), missing.changes[path]
            if not before or not after or not file.hunks:
                return True
            if any(_needs(hunk, before.data, after.data) for hunk in file.hunks):
                return True
    return False


def _needs(hunk: Hunk, before: bytes, after: bytes) -> bool:
    """Whether the hunk's context, one of its lines or a name that it uses came with that change to its file."""
    if b"\r" in after:
        return True  # a diff's lines need not end as the file's do
    context = encode("".join(hunk.before))
    # Counted, since the file may have had a twin of it all along.
    if after.count(context) > before.count(context):
        return True
    clues = text.identifiers(hunk.after) - text.identifiers(hunk.before)
    if context not in before:
        clues.update(hunk.before)
    gained = _gained_lines(before, after)
    return any(clue in gained and clue not in before for clue in map(encode, clues))


# Each hunk of every later patch to that file asks.
@lru_cache(maxsize=256)
def _gained_lines(before: bytes, after: bytes) -> bytes:
    return b"".join(set(after.splitlines(keepends=True)).difference(before.splitlines(keepends=True)))


def _with_missing(new: Overlay, missing: list[Missing], paths: set[str], merger: StepMerger) -> Overlay:
    tree = Overlay(new.base, new.changes)
    for one in missing:
        changes = {path: entry for path, entry in one.changes.items() if path in paths}
        merged = merge_trees(merger.moves(one.base, tree), changes, {})
        tree.changes |= merged.changes | {path: conflict.ours for path, conflict in merged.conflicts.items()}
    return tree
