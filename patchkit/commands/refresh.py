"""Turns edits made in the work tree into a new patch, or folds them into an existing one."""

from collections.abc import Sequence
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.events import Listener, recording
from patchkit.ggml.setting import Setting
from patchkit.patching.diff.writer import write_diff
from patchkit.patching.model import Patch
from patchkit.patching.plan import Plan, make_plan
from patchkit.project.adoption import adopt
from patchkit.project.jobs import settle_job
from patchkit.project.options import Options, StrPath, as_list
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.recipe.arguments import word_fault
from patchkit.results import Report, State
from patchkit.stages.carry import fold_edits
from patchkit.support.files import normal_path, shown
from patchkit.support.trees import Changes, Overlay, Tree, is_under, read_entry
from patchkit.support.wording import listed


def refresh(
    recipe: StrPath,
    options: Options | None = None,
    *,
    new: str | None = None,
    into: str | None = None,
    include: Sequence[str] = (),
    fuzz: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Give `new`, the name of a patch to add, or `into`, the name of one to extend.

    `include` names ignored files or folders of the tree that belong in the patch all the same.
    With `fuzz`, no edit is saved: the patches that apply only with fuzz are cut afresh.
    """
    with recording(listener) as recorder:
        if fuzz and (new or into or include):
            raise UsageError("--fuzz does not go with the flags that save edits", "Drop --new, --into and --include.")
        if not fuzz and bool(new) == bool(into):
            raise UsageError("refresh needs one of --new NAME and --into PATCH", "Give one of the two.")
        if new and (word_fault(new) or new.endswith((".yaml", ".yml"))):
            raise UsageError(f"--new: '{new}' is not a name for a diff", "Use letters, digits and dashes.")
        session = Session(recipe, options, recorder)
        settle_job(session.recipe, session.options)  # bad flags are refused before a download
        session.prepare()
        with session.work_dir() as work:
            setting = settle_job(session.recipe, session.options).setting
            if fuzz:
                _cut_afresh(session, setting)
            else:
                _save_edits(session, work, setting, new, into, as_list(include))
        return recorder.report


def _cut_afresh(session: Session, setting: Setting) -> None:
    project = session.project()
    next_step = f"Correct the patch, or carry it over with `{session.command('bump', '--from OLD_PIN')}`."
    adopt(session.patches, session.fetched.tree, setting, project, next_step)
    if not project.changes():
        session.recorder.notice("no patch needs fuzz, so nothing was written")
    project.commit()


def _save_edits(
    session: Session, work: WorkDir, setting: Setting, new: str | None, into: str | None, include: list[str]
) -> None:
    source = session.fetched.tree
    plan = make_plan(session.patches, source, setting)
    if plan.failures:
        session.plan(setting)  # reports them, and raises
    expected = Overlay(source, plan.tree.changes)
    originals = session.add_copies(expected)
    edits = _without_copies(session, work, _edits(session, work, expected, include), originals)

    project = session.project()
    if new:
        name = new if new.endswith((".patch", ".diff")) else f"{new}.patch"
        project.add({name: write_diff(plan.tree, edits)})
    else:
        fold_edits(project, session.patches, _find(session.patches, plan, into or ""), plan, edits, setting)
    project.commit()

    # The edited files now have the content that the series gives them, so they become patchkit's.
    edited = Overlay(source, plan.tree.changes | edits)
    session.add_copies(edited)
    work.sync(source, edited.changes)
    session.reread()
    for result in make_plan(session.patches, source, setting).results:
        session.recorder.add(result)


def _edits(session: Session, work: WorkDir, expected: Tree, include: list[str]) -> Changes:
    edits: Changes = {}
    if work.has_tree:
        included = _included(work, include)
        work.name_left_out(but=included)
        edits = Overlay(expected, work.edits() | included).differences()
        if not edits and work.survey().ignored:
            raise UsageError(f"{shown(work.src)} has edits only in ignored files", "Name those to save with --include.")
    if not edits:
        raise UsageError(
            f"{shown(work.src)} has no edits", f"Run `{session.command('apply', '--until patch')}`, then edit it."
        )
    outdated = [path for path in edits if not work.wrote(path, expected.get(path))]
    if outdated:
        raise UsageError(
            f"{listed(outdated)} was edited, but the recipe has changed it too since `apply`",
            "Give the flags that `apply` had, and undo any change to the recipe or patches since.",
        )
    return edits


def _without_copies(session: Session, work: WorkDir, edits: Changes, originals: dict[str, str]) -> Changes:
    """A file that `files` puts into the tree is changed where it comes from, and not by a patch."""
    kept: Changes = {}
    misplaced = []
    for path, new in sorted(edits.items()):
        if path in session.own_files:
            misplaced.append(f"{path} belongs in your own file, {shown(session.own_files[path])}")
        elif path not in originals:
            kept[path] = new
        elif new != read_entry(work.src / originals[path]):
            misplaced.append(f"{path} belongs in the file that it is a copy of, {shown(work.src / originals[path])}")
    if misplaced:
        raise UsageError(
            f"the edit to {misplaced[0]}; nothing was written",
            "Make the same edit there. Then `refresh` saves what is left, and `apply` goes on.",
            "\n".join(f"the edit to {other}" for other in misplaced[1:]),
        )
    return kept


def _included(work: WorkDir, names: list[str]) -> Changes:
    if not names:
        return {}
    seen = work.survey()
    included: Changes = {}
    for name in map(normal_path, names):
        paths = [path for path in seen.ignored + seen.added if path == name or is_under(path, name)]
        if not paths:
            raise UsageError(f"--include: '{name}' is no new file of the work tree", "Give its path inside the tree.")
        included |= {path: read_entry(work.src / path) for path in paths}
    return included


def _find(patches: list[Patch], plan: Plan, name: str) -> Patch:
    found = [
        (patch, result)
        for patch, result in zip(patches, plan.results, strict=True)
        if name in (patch.name, patch.path.stem) or Path(name).resolve() == patch.path.resolve()
    ]
    if not found:
        hint = suggest(name, [patch.name for patch in patches])
        raise UsageError(f"--into: '{name}' names none of the recipe's patches", hint)
    if len(found) > 1:
        raise UsageError(f"--into: '{name}' names {len(found)} of the recipe's patches", "Give its path.")
    patch, result = found[0]
    if patch.is_rule:
        raise UsageError(f"{name} is a rule, and rules are never rewritten", "Edit its file, or use --new NAME.")
    if result.state != State.APPLIES:
        raise UsageError(f"{patch.name} is {result.state} in this tree", "Choose another, or use --new NAME.")
    return patch
