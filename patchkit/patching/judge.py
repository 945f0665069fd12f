"""Judges one step of a patch on one tree: skipped, then applied, then obsolete, then its anchors."""

from dataclasses import replace

from patchkit.ggml.setting import Setting
from patchkit.patching.metadata import describe, still_needed, when_holds
from patchkit.patching.model import Step, Verdict
from patchkit.results import HunkResult, State
from patchkit.support.trees import Tree


def judge(step: Step, tree: Tree, original: Tree, setting: Setting) -> Verdict:
    """A condition that cannot be decided holds: doubt never drops a patch."""
    metadata = step.metadata
    undecided = []
    wanted = when_holds(metadata, setting)
    if wanted is False:
        return _left_out(step, tree, State.SKIPPED, f"it is only for {describe(metadata.when)}")
    if wanted is None:
        undecided.append(describe(metadata.when))

    verdict = step.apply(tree, original)
    # A step that is applied has cured its fault, which must not make it look obsolete.
    if verdict.state != State.APPLIED:
        needed = still_needed(metadata, tree, setting)
        fault = describe(metadata.needed_while)
        if needed is False:
            return _left_out(step, tree, State.OBSOLETE, f"not needed: this tree does not have the fault ({fault})")
        if needed is None:
            undecided.append(fault)
    doubts = tuple(f"cannot tell whether `{condition}` holds, so it is assumed to hold" for condition in undecided)
    return replace(verdict, doubts=doubts)


def _left_out(step: Step, tree: Tree, state: State, reason: str) -> Verdict:
    return Verdict([HunkResult(file, 0, state, reason) for file in step.hunk_files(tree)])
