"""Writes carried patches back into the user's project."""

from collections.abc import Sequence

from patchkit.bump.carried import Carried, Method
from patchkit.bump.carry import Carrier
from patchkit.bump.step import StepMerger
from patchkit.errors import PatchError
from patchkit.ggml.setting import Setting
from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import merge_trees
from patchkit.patching.model import Patch
from patchkit.patching.plan import Plan, plan_forward
from patchkit.project.files import Project
from patchkit.results import State
from patchkit.support.trees import Changes, Overlay


def save_patch(project: Project, patch: Patch, steps: list[Carried]) -> None:
    """Delete or rewrite a patch as its outcome asks."""
    foreign = project.not_ours(patch.path)
    if all(step.state == State.RETIRED for step in steps):
        if not foreign:
            project.delete(patch)
        elif project.drop(patch):
            project.recorder.warning(
                f"{patch.name} {foreign}, so it is taken out of this recipe's series, and its file is kept"
            )
        else:
            project.recorder.warning(f"{patch.name} is retired, but it {foreign}, so it is left in the series")
    elif not patch.is_rule and not all(_is_current(step, is_foreign=bool(foreign)) for step in steps):
        project.rewrite(patch, "".join(step.text() for step in steps))


def _is_current(step: Carried, is_foreign: bool) -> bool:
    """A patch that may not be rewritten can do without fresh line numbers."""
    if step.state == State.RETIRED:
        return False
    return step.method is Method.UNCHANGED or (is_foreign and step.still_applies())


def fold_edits(
    project: Project, patches: Sequence[Patch], patch: Patch, plan: Plan, edits: Changes, setting: Setting
) -> None:
    """Extend the diff `patch` with `edits` to the planned tree, and carry the later patches over them."""
    source = plan.tree.base
    index = patches.index(patch)
    after = plan_forward(patches[: index + 1], source, setting).tree
    merged = merge_trees(Moves(plan.tree, after), edits, {})
    if merged.conflicts:
        raise _depends_on_later(patch)

    results = zip(patches[index + 1 :], plan.results[index + 1 :], strict=True)
    later = [one for one, result in results if result.state == State.APPLIES]
    extended = Overlay(source, after.changes | merged.changes)
    series = Carrier(after, extended, StepMerger(), setting, retires_cured=False).carry(later)
    # Merging there and back must give the very tree that the user has.
    edited, final = Overlay(plan.tree, edits), series.tree
    if series.conflicts or any(
        final.get(path) != edited.get(path) for path in {*plan.tree.changes, *edits, *final.changes}
    ):
        raise _depends_on_later(patch)

    _extend_last_mail(project, patches[:index], patch, extended, setting)
    for one in later:
        save_patch(project, one, series.of(one))


def _extend_last_mail(
    project: Project, earlier: Sequence[Patch], patch: Patch, extended: Overlay, setting: Setting
) -> None:
    *other_mails, last_mail = patch.steps
    if other_mails:
        earlier = [*earlier, Patch(patch.name, patch.path, tuple(other_mails))]
    before = plan_forward(earlier, extended.base, setting).tree
    text = "".join(mail.source for mail in other_mails)
    changes = extended.differences(before)
    if changes:
        text += last_mail.as_diff(before, changes)
    if text:
        project.rewrite(patch, text)
    else:
        project.require_ours(patch.path)
        project.delete(patch)


def _depends_on_later(patch: Patch) -> PatchError:
    return PatchError(
        f"the edits depend on lines that a patch after {patch.name} changes; nothing was written",
        "Save them into that later patch, or with --new NAME.",
    )
