"""Plans a whole series in memory: every patch's state, and the edits that follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from patchkit.ggml.setting import Setting
from patchkit.patching.judge import judge
from patchkit.patching.model import Patch, Step, Verdict
from patchkit.patching.rerun import StepKey, rewind
from patchkit.results import HunkResult, PatchResult, State, worst
from patchkit.support.trees import Changes, Overlay, Tree

OnStep = Callable[[Patch, Step, Tree, Changes], None]
"""Hears of each step that changes something, with the tree before it."""


@dataclass(frozen=True)
class StaleStep:
    patch: Patch
    step: Step
    before: Tree


@dataclass(frozen=True)
class Plan:
    results: list[PatchResult]
    tree: Overlay
    """The tree with every patch that did not fail."""
    doubts: list[str]
    stale_steps: Sequence[StaleStep] = ()

    @property
    def failures(self) -> list[PatchResult]:
        return [result for result in self.results if result.state.failed]

    def needing_fuzz(self) -> list[str]:
        """The names of the stale patches that GNU patch would take, by ignoring some of their context."""
        names = [stale.patch.name for stale in self.stale_steps if stale.step.apply_with_fuzz(stale.before)]
        return list(dict.fromkeys(names))

    def replay(self, patches: Sequence[Patch], setting: Setting, on_step: OnStep) -> None:
        """Go through the steps that change the tree, leaving out those that it already had."""
        pending = [patch for patch, result in zip(patches, self.results, strict=True) if result.state == State.APPLIES]
        plan_forward(pending, self.tree.base, setting, on_step=on_step)


def make_plan(patches: Sequence[Patch], tree: Tree, setting: Setting) -> Plan:
    forward = plan_forward(patches, tree, setting)
    states = {hunk.state for result in forward.results for hunk in result.hunks}
    if not any(state.failed for state in states) and not {State.APPLIES, State.APPLIED} <= states:
        return forward
    # Patches that overlap hide each other's results, so a patched tree is recognised by undoing them.
    best = forward
    for earlier in rewind(patches, tree, setting):
        again = plan_forward(patches, earlier.tree, setting, earlier.undone)
        again = replace(again, tree=Overlay(tree, earlier.tree.changes | again.tree.changes))
        if earlier.is_prefix and not again.failures:
            return again
        if len(again.failures) < len(best.failures):
            best = again
    return best


def plan_forward(
    patches: Sequence[Patch],
    tree: Tree,
    setting: Setting,
    undone: frozenset[StepKey] = frozenset(),
    on_step: OnStep | None = None,
) -> Plan:
    """Steps in `undone` were taken out of the real tree to get `tree`: where they apply, they were applied."""
    work = Overlay(tree)
    results = []
    doubts = []
    stale_steps = []
    failed_in: dict[str, str] = {}
    for patch_number, patch in enumerate(patches):
        trial = Overlay(work)
        hunks: list[HunkResult] = []
        for step_number, step in enumerate(patch.steps):
            verdict = judge(step, trial, tree, setting)
            doubts += [f"{patch.name}: {doubt}" for doubt in verdict.doubts]
            hunks += _as_reported(verdict, StepKey(patch_number, step_number) in undone, failed_in)
            if on_step and verdict.state == State.APPLIES:
                on_step(patch, step, trial, verdict.changes)
            if verdict.state == State.STALE:
                stale_steps.append(StaleStep(patch, step, Overlay(tree, work.changes | trial.changes)))
            trial.changes |= verdict.changes
        results.append(_summary(patch, hunks))
        if results[-1].state.failed:
            for step in patch.steps:
                for path in step.touched_files(work):
                    failed_in.setdefault(path, patch.name)
        else:
            work.changes |= trial.changes
    return Plan(results, work, doubts, stale_steps)


def _as_reported(verdict: Verdict, was_undone: bool, failed_in: dict[str, str]) -> list[HunkResult]:
    """`failed_in` names the first patch that failed in each file."""
    hunks = []
    for hunk in verdict.hunks:
        if hunk.state.failed and hunk.file in failed_in:
            message = f"{failed_in[hunk.file]} failed before it, and touches this file\n{hunk.message}"
            hunk = replace(hunk, state=State.BLOCKED, message=message)
        elif hunk.state == State.APPLIES and was_undone:
            hunk = replace(hunk, state=State.APPLIED, message="")
        hunks.append(hunk)
    return hunks


def _summary(patch: Patch, hunks: list[HunkResult]) -> PatchResult:
    if not patch.steps:
        return PatchResult(patch.name, State.SKIPPED, message="the file is empty")
    state = worst([hunk.state for hunk in hunks])
    there = sum(hunk.state == State.APPLIED for hunk in hunks)
    message = ""
    if state == State.APPLIED:
        message = "not needed: its result is already there"
    elif state == State.APPLIES and there:
        message = f"{there} of its {len(hunks)} hunks were already there"
    elif state in (State.OBSOLETE, State.SKIPPED):
        message = hunks[0].message
    return PatchResult(patch.name, state, tuple(hunks), message)
