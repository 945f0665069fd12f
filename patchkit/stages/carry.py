"""Writes carried patches back into the user's project."""

from collections.abc import Sequence

from patchkit.bump.carry import Carried, Carrier
from patchkit.errors import PatchError
from patchkit.ggml.setting import Setting
from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import TreeMerge
from patchkit.patching.diff.rewrite import rewritten
from patchkit.patching.model import Diff, Patch
from patchkit.patching.plan import Plan, plan_forward
from patchkit.project.files import Project
from patchkit.results import State
from patchkit.support.trees import Changes, Overlay


def save_patch(project: Project, patch: Patch, steps: list[Carried]) -> None:
    """Delete or rewrite a patch as its outcome asks, where the patch is the project's to change."""
    foreign = project.not_ours(patch.path)
    if all(step.state == State.RETIRED for step in steps):
        if foreign:
            project.recorder.warning(f"{patch.name} is retired, but it {foreign}, so it is left in the series")
        else:
            project.delete(patch)
    elif not patch.is_rule:
        is_current = all(
            step.state != State.RETIRED and (step.is_unchanged or (foreign and step.still_applies)) for step in steps
        )
        if not is_current:
            project.rewrite(patch, "".join(step.text() for step in steps))


def fold_edits(
    project: Project, patches: Sequence[Patch], patch: Patch, plan: Plan, edits: Changes, setting: Setting
) -> None:
    """Extend the diff `patch` with `edits` to the planned tree, and carry the later patches over them."""
    source = plan.tree.base
    index = patches.index(patch)
    after = plan_forward(patches[: index + 1], source, setting).tree
    merged = TreeMerge(Moves(plan.tree, after, lambda: ())).merge(edits, {})
    if merged.disputed:
        raise _depends_on_later(patch)

    results = zip(patches[index + 1 :], plan.results[index + 1 :], strict=True)
    later = [one for one, result in results if result.state == State.APPLIES]
    extended = Overlay(source, after.changes | merged.changes)
    carried, final = Carrier(after, extended, lambda: (), setting, retires_cured=False).carry(later)
    # Merging there and back must give the very tree that the user has.
    edited = Overlay(plan.tree, edits)
    if any(final.get(path) != edited.get(path) for path in {*plan.tree.changes, *edits, *final.changes}):
        raise _depends_on_later(patch)

    _extend_last_mail(project, patches[:index], patch, extended, setting)
    for one, steps in zip(later, carried, strict=True):
        save_patch(project, one, steps)


def _extend_last_mail(
    project: Project, earlier: Sequence[Patch], patch: Patch, extended: Overlay, setting: Setting
) -> None:
    *other_mails, last_mail = patch.steps
    if other_mails:
        earlier = [*earlier, Patch(patch.name, patch.path, tuple(other_mails))]
    before = plan_forward(earlier, extended.base, setting).tree
    text = "".join(mail.source for mail in other_mails if isinstance(mail, Diff))
    changes = extended.differences(before)
    if changes:
        text += rewritten(last_mail, before, changes)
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
