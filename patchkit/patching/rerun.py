"""Finds which patches a tree already has, by undoing them and checking that they lead back to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from patchkit.ggml.setting import Setting
from patchkit.patching.metadata import when_holds
from patchkit.patching.model import Patch, Step
from patchkit.support.trees import Overlay, Tree

# Each attempt goes through the whole series twice, so their number must not grow with its length.
_ATTEMPTS = 3


class StepKey(NamedTuple):
    patch_number: int
    step_number: int


@dataclass(frozen=True)
class Rewound:
    """An earlier state of a tree."""

    tree: Overlay
    undone: frozenset[StepKey]
    is_prefix: bool
    """No step is missing before the last one undone, as when a run of the series stopped there."""


def rewind(patches: Sequence[Patch], tree: Tree, setting: Setting) -> Iterator[Rewound]:
    steps = {
        StepKey(patch_number, step_number): step
        for patch_number, patch in enumerate(patches)
        for step_number, step in enumerate(patch.steps)
        if when_holds(step.metadata, setting) is not False
    }
    keys = list(steps)
    for _ in range(_ATTEMPTS):
        earlier = Overlay(tree)
        undone = []
        for key in reversed(keys):
            changes = steps[key].undo(earlier)
            if changes:
                earlier.changes |= changes
                undone.append(key)
        if not undone:
            return
        # The last step undone may only have looked applied, so the next attempt goes without it.
        keys = keys[: keys.index(undone[0])]
        if _leads_back([steps[key] for key in reversed(undone)], earlier, tree):
            passed_over = set(keys) - set(undone)
            is_prefix = all(_may_leave_no_trace(steps[key]) for key in passed_over)
            yield Rewound(earlier, frozenset(undone), is_prefix)
            if is_prefix:
                return


def _may_leave_no_trace(step: Step) -> bool:
    """A rule cannot always be undone, and a step with `needed_while` may have been obsolete."""
    return not step.has_base or bool(step.metadata.needed_while)


def _leads_back(steps: list[Step], earlier: Overlay, tree: Tree) -> bool:
    again = Overlay(earlier)
    for step in steps:
        verdict = step.apply(again, earlier)
        if verdict.state.failed:
            return False
        again.changes |= verdict.changes
    return not Overlay(tree, earlier.changes | again.changes).differences()
