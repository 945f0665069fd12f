"""Plans a whole series in memory: every patch's state, and the edits that follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from patchkit.ggml.setting import Setting
from patchkit.patching.judge import Verdict, judge, touched_files
from patchkit.patching.model import Patch, Step
from patchkit.patching.rerun import StepKey, rewind
from patchkit.results import HunkResult, PatchResult, State, worst
from patchkit.support.trees import Changes, Overlay, Tree

OnStep = Callable[[Patch, Step, Tree, Changes], None]
"""Hears of each step that changes something, with the tree before it."""


@dataclass(frozen=True)
class Plan:
    results: list[PatchResult]
    tree: Overlay
    """The tree with every patch that did not fail."""
    doubts: list[str]

    @property
    def failures(self) -> list[PatchResult]:
        return [result for result in self.results if result.state.failed]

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
    for earlier, undone, is_prefix in rewind(patches, tree, setting):
        again = plan_forward(patches, earlier, setting, undone)
        again = replace(again, tree=Overlay(tree, earlier.changes | again.tree.changes))
        if is_prefix and not again.failures:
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
    results, doubts = [], []
    spoiled: dict[str, str] = {}
    for patch_number, patch in enumerate(patches):
        trial = Overlay(work)
        hunks: list[HunkResult] = []
        for step_number, step in enumerate(patch.steps):
            verdict = judge(step, trial, tree, setting)
            doubts += [f"{patch.name}: {doubt}" for doubt in verdict.doubts]
            hunks += _as_reported(verdict, (patch_number, step_number) in undone, spoiled)
            if on_step and verdict.state == State.APPLIES:
                on_step(patch, step, trial, verdict.changes)
            trial.changes |= verdict.changes
        results.append(_summary(patch, hunks))
        if results[-1].state.failed:
            spoiled |= {path: patch.name for step in patch.steps for path in touched_files(step, work) - set(spoiled)}
        else:
            work.changes |= trial.changes
    return Plan(results, work, doubts)


def _as_reported(verdict: Verdict, was_undone: bool, spoiled: dict[str, str]) -> list[HunkResult]:
    hunks = []
    for hunk in verdict.hunks:
        if hunk.state.failed and hunk.file in spoiled:
            message = f"{spoiled[hunk.file]} failed before it, and touches this file\n{hunk.message}"
            hunk = replace(hunk, state=State.BLOCKED, message=message)
        elif hunk.state == State.APPLIES and was_undone:
            hunk = replace(hunk, state=State.APPLIED, message="")
        hunks.append(hunk)
    return hunks


def _summary(patch: Patch, hunks: list[HunkResult]) -> PatchResult:
    state = worst([hunk.state for hunk in hunks])
    there = sum(hunk.state == State.APPLIED for hunk in hunks)
    messages = {
        State.APPLIED: "not needed: its result is already there",
        State.APPLIES: f"{there} of its {len(hunks)} hunks were already there" if there else "",
        State.OBSOLETE: hunks[0].message,
        State.SKIPPED: hunks[0].message,
    }
    return PatchResult(patch.name, state, tuple(hunks), messages.get(state, ""))
