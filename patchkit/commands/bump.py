"""Moves a recipe's pin, and carries its patches along."""

from enum import StrEnum
from pathlib import Path

from patchkit.bump.format1 import migrate
from patchkit.bump.resolutions import ids_in
from patchkit.bump.state import BumpFolder, BumpState
from patchkit.errors import PatchkitError, UsageError
from patchkit.events import Listener, recording
from patchkit.project.files import project_root
from patchkit.project.options import Options, StrPath
from patchkit.project.session import BUMP_FOLDER, Session
from patchkit.project.workdir import WorkDir
from patchkit.results import Report
from patchkit.stages.bump.ends import begin
from patchkit.stages.bump.run import BumpRun
from patchkit.support.bundled import PACKAGE
from patchkit.support.files import shown
from patchkit.support.trees import Folder
from patchkit.support.wording import listed


class Action(StrEnum):
    CONTINUE = "continue"
    SKIP = "skip"
    ABORT = "abort"


def bump_pin(
    recipe: StrPath,
    options: Options | None = None,
    *,
    to: str | None = None,
    from_ref: str | None = None,
    dry_run: bool = False,
    strict: bool = False,
    action: str | None = None,
    fix: bool = False,
    listener: Listener | None = None,
) -> Report:
    """`action` is "continue", "skip" or "abort", after a conflict. A conflict raises PatchError."""
    with recording(listener) as recorder:
        if action and action not in list(Action):
            raise UsageError(f"'{action}' is not an action of bump", f"Choose from: {', '.join(Action)}.")
        if action and (to or from_ref or dry_run):
            raise UsageError(f"--{action} goes on with a bump as it was begun", "Drop --to, --from and --dry-run.")
        session = Session(recipe, options, recorder)
        if not dry_run and not action:
            _require_own_recipe(session, recipe)
        if dry_run:
            _start(session, None, begin(session, to, from_ref), strict, fix)
            return recorder.report
        with session.work_dir(during_bump=True) as work:
            state = _bump_in_progress(session, work)
            if state and _was_written(session, state):
                recorder.notice("the interrupted bump had already written the recipe and its patches")
                BumpRun(session, state, work).finish()
                session.reread()
                state = None
            elif action and not state:
                raise UsageError("no bump is in progress", f"Begin one with `{session.command('bump')}`.")
            if not action:
                _require_fresh_start(session, work, state)
                _start(session, work, begin(session, to, from_ref), strict, fix)
            elif state:
                state.strict |= strict
                state.fix |= fix
                _act(BumpRun(session, state, work), Action(action))
        return recorder.report


def _require_own_recipe(session: Session, given: StrPath) -> None:
    """A bundled recipe is found by its name, where no file has that name."""
    path = session.recipe.path
    if not Path(given).is_file() or path.resolve().is_relative_to(PACKAGE):
        raise UsageError(
            f"{path.stem} ships with patchkit, so its pin cannot be moved",
            f"Make a copy of your own with `patchkit init {path.stem}`, and bump that.",
        )


def _bump_in_progress(session: Session, work: WorkDir) -> BumpState | None:
    folder = BumpFolder(work.root / BUMP_FOLDER)
    if folder.stored_format() == 1:
        _migrate(session, work, folder)
    state = folder.load()
    if state is None:
        return None
    owner, own_path = state.owner.find(folder.path), session.recipe.path.resolve()
    # Where the recipe is no longer to be found, it is this one, renamed, if it has the same pin.
    is_renamed = owner is None and (state.owner.has_pin_of(session.recipe) or _was_written(session, state))
    if owner == own_path or is_renamed:
        return state
    raise UsageError(
        f"the bump in {shown(work.root)} belongs to another recipe, {shown(owner or Path(state.owner.path))}",
        f"Finish it with that recipe, or give this one another --work-dir, or move {shown(folder.path)} away.",
    )


def _migrate(session: Session, work: WorkDir, folder: BumpFolder) -> None:
    state, stopped_key = migrate(folder, session.recipe, session.patches)
    if stopped_key and not _was_written(session, state):
        run = BumpRun(session, state, work)
        assert run.tree
        for step in run.carry().steps:
            if step.key == stopped_key:
                # The tree is the work of another merge, so it is asked which files the step changes.
                run.tree.record_stop(step, run.tree.files_written_for(step, run.pins.new))
    folder.save(state)


def _was_written(session: Session, state: BumpState) -> bool:
    project = Folder(project_root(session.recipe.path))
    return bool(state.final_files) and ids_in(project, state.final_files) == state.final_files


def _require_fresh_start(session: Session, work: WorkDir, state: BumpState | None) -> None:
    if state and state.holds_decisions:
        go_on = session.command("bump", "--continue")
        raise UsageError("a bump is in progress", f"Go on with `{go_on}`, --skip or --abort.")
    edits = sorted(work.edits())
    if edits:
        save = session.command("refresh", "--new NAME")
        hint = f"Save them with `{save}`, or set them aside with `apply --discard-edits`."
        if state:
            hint = "Go on with the interrupted bump by --continue, or give it up with --abort. Both set them aside."
        raise UsageError(f"{shown(work.src)} has edits that no patch holds: {listed(edits)}", hint)


def _start(session: Session, work: WorkDir | None, state: BumpState, strict: bool, fix: bool) -> None:
    state.strict, state.fix = strict, fix
    if work is None:
        _run_or_stay(BumpRun(session, state, None))
        return
    folder = BumpFolder(work.root / BUMP_FOLDER)
    folder.clear()
    folder.save(state)
    try:
        _run_or_stay(BumpRun(session, state, work))
    except PatchkitError:
        # With nothing to go on from, a bump that was refused must not stand in the way of `apply`.
        if not state.holds_decisions and not state.final_files:
            folder.clear()
        raise
    folder.clear()


def _run_or_stay(run: BumpRun) -> None:
    if run.has_nothing_to_do:
        run.stay()
    else:
        run.run()


def _act(run: BumpRun, action: Action) -> None:
    state, tree, stop = run.state, run.tree, run.state.stop
    assert tree
    if action is Action.ABORT:
        if stop and stop.has_base:
            tree.remember_draft(run.pins.new, stop)
        tree.set_aside_resolutions()
        run.leave()
        run.recorder.report.previous_pin, run.recorder.report.pin = None, state.old.pin
        run.recorder.info("the bump is given up; the recipe and patches are as they were")
        return

    recipe = run.session.recipe
    if not state.owner.has_pin_of(recipe) and recipe.source.pin != state.written_pin:
        raise UsageError("the recipe's pin has changed since this bump began", "Put it back, or use --abort.")
    if action is Action.SKIP:
        if stop is None:
            raise UsageError("the bump has not stopped at a patch", "Use --continue or --abort.")
        state.skipped.append(stop.key)
        tree.forget_stop()
    elif stop:
        tree.take_resolution(run.pins.new, stop)
    _run_or_stay(run)
    tree.folder.clear()
