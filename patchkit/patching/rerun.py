"""Finds which patches a tree already has, by undoing them and checking that they lead back to it."""

from collections.abc import Iterator, Sequence

from patchkit.errors import UsageError
from patchkit.ggml.setting import Setting
from patchkit.patching.diff.apply import DiffRun
from patchkit.patching.diff.names import resolve_names
from patchkit.patching.judge import try_step
from patchkit.patching.metadata import when_holds
from patchkit.patching.model import Diff, Patch, Step
from patchkit.results import State
from patchkit.support.trees import Changes, Overlay, Tree

StepKey = tuple[int, int]
_ATTEMPTS = 3


def rewind(
    patches: Sequence[Patch], tree: Tree, setting: Setting
) -> Iterator[tuple[Overlay, frozenset[StepKey], bool]]:
    """Earlier states of `tree`: each with the steps undone, and whether they are a prefix of the series."""
    steps = {
        (patch_number, step_number): step
        for patch_number, patch in enumerate(patches)
        for step_number, step in enumerate(patch.steps)
        if when_holds(step.metadata, setting) is not False
    }
    keys = list(steps)
    for _ in range(_ATTEMPTS):
        earlier, undone = Overlay(tree), []
        for key in reversed(keys):
            if changes := _undo(steps[key], earlier):
                earlier.changes |= changes
                undone.append(key)
        if not undone:
            return
        keys = keys[: keys.index(undone[0])]
        if _leads_back([steps[key] for key in reversed(undone)], earlier, tree):
            passed_over = (steps[key] for key in set(keys) - set(undone))
            is_prefix = not any(isinstance(step, Diff) and not step.metadata.needed_while for step in passed_over)
            yield earlier, frozenset(undone), is_prefix
            if is_prefix:
                return
        # The last step undone may only have looked applied: try again without it.


def _undo(step: Step, tree: Tree) -> Changes:
    if not isinstance(step, Diff):
        from patchkit.patching.rule.apply import undo_rule

        return undo_rule(step, tree)
    try:
        results, changes = DiffRun(tree, tree, nearest=True).run(resolve_names(step, tree).reversed())
    except UsageError:
        return {}  # the forward run reports what is wrong with a patch
    return changes if all(result.state == State.APPLIES for result in results) else {}


def _leads_back(steps: list[Step], earlier: Overlay, tree: Tree) -> bool:
    again = Overlay(earlier)
    for step in steps:
        verdict = try_step(step, again, earlier)
        if verdict.state.failed:
            return False
        again.changes |= verdict.changes
    return not Overlay(tree, earlier.changes | again.changes).differences()
