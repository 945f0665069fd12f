"""Turns edits made in the work tree into a new patch, or folds them into an existing one."""

from pathlib import Path

from patchkit.bump.carry import Carried, Carrier
from patchkit.errors import PatchError, UsageError, suggest
from patchkit.events import Listener, Recorder, recording
from patchkit.ggml.setting import Setting
from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import TreeMerge
from patchkit.patching.diff.rewrite import rewritten
from patchkit.patching.diff.writer import write_diff
from patchkit.patching.model import Patch
from patchkit.patching.plan import Plan, make_plan, plan_forward
from patchkit.project.files import Project
from patchkit.project.jobs import settle_job
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.recipe.arguments import word_fault
from patchkit.results import Report, State
from patchkit.stages.carry import save_patch
from patchkit.support.files import shown
from patchkit.support.trees import Changes, Overlay
from patchkit.support.wording import listed


def refresh(
    recipe: StrPath,
    options: Options | None = None,
    *,
    new: str | None = None,
    into: str | None = None,
    listener: Listener | None = None,
) -> Report:
    """Give `new`, the name of a patch to add, or `into`, the name of one to extend."""
    with recording(listener) as recorder:
        if bool(new) == bool(into):
            raise UsageError("refresh needs one of --new NAME and --into PATCH", "Give one of the two.")
        if new and (word_fault(new) or new.endswith((".yaml", ".yml"))):
            raise UsageError(f"--new: '{new}' is not a name for a diff", "Use letters, digits and dashes.")
        session = Session(recipe, options, recorder)
        setting = settle_job(session.recipe, session.options).setting
        source = session.prepare().tree
        with session.work_dir() as work:
            plan = make_plan(session.patches, source, setting)
            if plan.failures:
                session.plan(setting)
            edits = _edits(session, work, plan)
            project = Project(session.recipe, recorder)
            if new:
                name = new if new.endswith((".patch", ".diff")) else f"{new}.patch"
                project.add({name: write_diff(plan.tree, edits)})
            else:
                _fold(session, project, _find(session.patches, into or ""), plan, edits, setting)
            project.commit()
            work.sync(source, plan.tree.changes | edits)
            for result in make_plan(Session(recipe, options, Recorder()).patches, source, setting).results:
                recorder.add(result)
        return recorder.report


def _edits(session: Session, work: WorkDir, plan: Plan) -> Changes:
    recorded = work.state.get("files", {})
    edits = Overlay(plan.tree, work.edits()).differences() if recorded else {}
    if not edits:
        raise UsageError(
            f"{shown(work.src)} has no edits", f"Run `{session.command('apply', '--until patch')}`, then edit it."
        )
    ids = {path: entry.id if (entry := plan.tree.get(path)) else None for path in edits}
    if outdated := [path for path in edits if recorded.get(path, (0, None))[1] != ids[path]]:
        raise UsageError(
            f"{listed(outdated)} was edited, but the recipe has changed it too since `apply`",
            "Give the flags that `apply` had, and undo any change to the recipe or patches since.",
        )
    return edits


def _find(patches: list[Patch], name: str) -> Patch:
    found = [p for p in patches if name in (p.name, p.path.stem) or Path(name).resolve() == p.path.resolve()]
    if len(found) != 1:
        hint = "Give its path." if found else suggest(name, [patch.name for patch in patches])
        raise UsageError(f"--into: '{name}' names {len(found) or 'none'} of the recipe's patches", hint)
    if found[0].is_rule:
        raise UsageError(f"{name} is a rule, and rules are never rewritten", "Edit its file, or use --new NAME.")
    return found[0]


def _fold(session: Session, project: Project, patch: Patch, plan: Plan, edits: Changes, setting: Setting) -> None:
    """The edits are merged back over the later patches, which are then carried over them."""
    patches, source = session.patches, session.fetched.tree
    index = patches.index(patch)
    if plan.results[index].state != State.APPLIES:
        raise UsageError(
            f"{patch.name} is {plan.results[index].state} in this tree", "Choose another, or use --new NAME."
        )
    earlier_mails = Patch(patch.name, patch.path, patch.steps[:-1])
    before = plan_forward([*patches[:index], *([earlier_mails] if earlier_mails.steps else [])], source, setting).tree
    after = plan_forward(patches[: index + 1], source, setting).tree
    merged = TreeMerge(Moves(plan.tree, after, lambda: ())).merge(edits, {})
    later = [
        one
        for one, result in zip(patches[index + 1 :], plan.results[index + 1 :], strict=True)
        if result.state == State.APPLIES
    ]
    carried: list[list[Carried]] = []
    is_faithful = not merged.disputed
    if is_faithful:
        extended = Overlay(source, after.changes | merged.changes)
        carried, final = Carrier(after, extended, lambda: (), setting, retires_cured=False).carry(later)
        edited = Overlay(plan.tree, edits)
        is_faithful = all(final.get(path) == edited.get(path) for path in {*plan.tree.changes, *edits, *final.changes})
    if not is_faithful:
        raise PatchError(
            f"the edits depend on lines that a patch after {patch.name} changes; nothing was written",
            "Save them into that later patch, or with --new NAME.",
        )
    changes = Overlay(before, after.changes | merged.changes).differences()
    if changes or earlier_mails.steps:
        kept = "".join(getattr(step, "source", "") for step in earlier_mails.steps)
        project.rewrite(patch, kept + (rewritten(patch.steps[-1], before, changes) if changes else ""))
    else:
        project.require_ours(patch.path)
        project.delete(patch)
    for one, steps in zip(later, carried, strict=True):
        save_patch(project, one, steps)
