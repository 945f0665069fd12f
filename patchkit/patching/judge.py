"""Judges one step of a patch on one tree: skipped, then applied, then obsolete, then its anchors."""

from dataclasses import dataclass, field, replace

from patchkit.ggml.setting import Setting
from patchkit.patching.diff.apply import DiffRun
from patchkit.patching.diff.names import resolve_names
from patchkit.patching.metadata import describe, still_needed, when_holds
from patchkit.patching.model import Diff, Rule, Step
from patchkit.results import HunkResult, State, worst
from patchkit.support.trees import Changes, Tree


@dataclass(frozen=True)
class Verdict:
    hunks: list[HunkResult]
    changes: Changes = field(default_factory=dict)
    doubts: tuple[str, ...] = ()

    @property
    def state(self) -> State:
        return worst([hunk.state for hunk in self.hunks])


def touched_files(step: Step, tree: Tree) -> set[str]:
    if isinstance(step, Rule):
        return {edit.file for edit in step.edits}
    return {path for file in resolve_names(step, tree).files for path in file.paths}


def try_step(step: Step, tree: Tree, original: Tree) -> Verdict:
    """By its anchors alone."""
    if isinstance(step, Diff):
        return Verdict(*DiffRun(tree, original).run(resolve_names(step, tree)))
    from patchkit.patching.rule.apply import apply_rule

    return Verdict(*apply_rule(step, tree))


def _left_out(step: Step, tree: Tree, state: State, reason: str) -> Verdict:
    if isinstance(step, Rule):
        files = [edit.file for edit in step.edits]
    else:
        files = [file.path for file in resolve_names(step, tree).files for _ in file.hunks or [None]]
    return Verdict([HunkResult(file, 0, state, reason) for file in files])


def judge(step: Step, tree: Tree, original: Tree, setting: Setting) -> Verdict:
    metadata = step.metadata
    wanted = when_holds(metadata, setting)
    if wanted is False:
        return _left_out(step, tree, State.SKIPPED, f"it is only for {describe(metadata.when)}")
    doubts = [f"cannot tell whether `{describe(metadata.when)}` holds, so it is taken to"] * (wanted is None)
    verdict = try_step(step, tree, original)
    if verdict.state != State.APPLIED:
        needed = still_needed(metadata, tree, setting)
        fault = describe(metadata.needed_while)
        if needed is False:
            return _left_out(step, tree, State.OBSOLETE, f"not needed: this tree does not have the fault ({fault})")
        doubts += [f"cannot tell whether `{fault}` holds, so it is taken to"] * (needed is None)
    return replace(verdict, doubts=tuple(doubts))
