"""Moves a recipe's pin, and carries its patches along."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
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
from patchkit.stages.bump.pick import PickRun
from patchkit.stages.bump.pins import Pins
from patchkit.stages.bump.run import BumpRun
from patchkit.stages.bump.write import require_writable_pin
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
    verify: bool = False,
    bisect: bool = False,
    install_toolchain: bool = False,
    listener: Listener | None = None,
) -> Report:
    """`action` is "continue", "skip" or "abort", after a conflict. A conflict raises PatchError."""
    with recording(listener) as recorder:
        if action and (to or from_ref or dry_run or bisect):
            hint = "Drop --to, --from, --dry-run and --bisect."
            raise UsageError(f"--{action} takes no other options: the bump keeps those that it began with", hint)
        if install_toolchain and not verify and not action:
            raise UsageError("--install-toolchain is for --verify", "Add --verify, or drop --install-toolchain.")
        session = Session(recipe, options, recorder)
        flags = Flags(strict, fix, verify, install_toolchain)
        if action:
            go_on(session, action, flags)
            return recorder.report
        if not dry_run:
            require_own_recipe(session, recipe)
        with nullcontext() if dry_run else session.work_dir(during_bump=True) as work:
            if work:
                require_fresh_start(session, work)
            if bisect:
                _bisect(session, work, begin(session, to, from_ref), from_ref, flags)
            else:
                start(session, work, begin(session, to, from_ref), flags)
        return recorder.report


@dataclass(frozen=True)
class Flags:
    strict: bool = False
    fix: bool = False
    verify: bool = False
    install_toolchain: bool = False

    def add_to(self, state: BumpState) -> None:
        state.strict |= self.strict
        state.fix |= self.fix
        state.verify |= self.verify


def go_on(session: Session, action: str, flags: Flags) -> None:
    if action not in list(Action):
        raise UsageError(f"'{action}' is not an action of bump", f"Choose from: {', '.join(Action)}.")
    with session.work_dir(during_bump=True) as work:
        state = _bump_in_progress(session, work)
        if state is None:
            raise UsageError("no bump is in progress", f"Begin one with `{session.command('bump')}`.")
        if not _finish_if_written(session, work, state):
            flags.add_to(state)
            _act(_run_for(session, state, work, flags), Action(action))


def require_own_recipe(session: Session, given: StrPath) -> None:
    """A bundled recipe is found by its name, where no file has that name."""
    path = session.recipe.path
    if not Path(given).is_file() or path.resolve().is_relative_to(PACKAGE):
        raise UsageError(
            f"{path.stem} ships with patchkit, so it cannot be changed",
            f"Make a copy of your own with `patchkit init {path.stem}`, and use that.",
        )


def _run_for(session: Session, state: BumpState, work: WorkDir | None, flags: Flags) -> BumpRun:
    if state.picked:
        return PickRun(session, state, work)
    if state.verify:
        from patchkit.commands.proof import Proof

        return BumpRun(session, state, work, Proof(flags.install_toolchain))
    return BumpRun(session, state, work)


def _bisect(session: Session, work: WorkDir | None, state: BumpState, from_ref: str | None, flags: Flags) -> None:
    from patchkit.commands.bisection import Bisection
    from patchkit.commands.proof import Proof

    recorder, history = session.recorder, Pins(session, state).history
    if history is None:
        raise UsageError("--bisect needs a git source, since it searches commits", "Drop it.")
    proof = Proof(flags.install_toolchain) if flags.verify else None
    bisection = Bisection(session, from_ref, flags.strict, flags.fix, proof)
    with recorder.stage("bisect"):
        outcome = bisection.run(history)
    if outcome is None:
        start(session, work, state, flags)
        bisection.forget()
        return
    recorder.report.first_bad_commit = outcome.culprit.id
    recorder.report.previous_pin = recorder.report.pin = state.old.pin
    moved = "That is the first commit after the pin, so the pin stays."
    if outcome.last_good != state.old.pin:
        start(session, work, begin(session, outcome.last_good, from_ref), flags)
        moved = f"The pin {'has moved' if work else 'would move'} to its parent."
    bisection.forget()
    recorder.report.findings += [replace(finding, is_new=True) for finding in outcome.failure.findings]
    take_on = session.command("bump", f"--to {outcome.culprit.id[:12]}")
    raise outcome.error(f"{moved} To bump to that commit and fix it: {take_on}")


def _finish_if_written(session: Session, work: WorkDir, state: BumpState) -> bool:
    if not _was_written(session, state):
        return False
    session.recorder.notice("the interrupted bump had already written the recipe and its patches")
    BumpRun(session, state, work).finish()
    session.reread()
    return True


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


def require_fresh_start(session: Session, work: WorkDir) -> None:
    state = _bump_in_progress(session, work)
    if state and _finish_if_written(session, work, state):
        state = None
    if state and state.holds_decisions:
        name = "pick" if state.picked else "bump"
        raise UsageError(
            f"a {name} is in progress", f"Go on with `{session.command(name, '--continue')}`, --skip or --abort."
        )
    edits = work.edited_paths()
    if edits:
        save = session.command("refresh", "--new NAME")
        hint = f"Save them with `{save}`, or set them aside with `apply --discard-edits`."
        if state:
            hint = (
                "Go on with the interrupted bump by --continue, "
                "or abandon it with --abort. Either one moves those edits to set-aside/."
            )
        raise UsageError(f"{shown(work.src)} has edits that no patch holds: {listed(edits)}", hint)


def start(session: Session, work: WorkDir | None, state: BumpState, flags: Flags) -> None:
    """Without `work`, it is a dry run."""
    flags.add_to(state)
    if work is None:
        _run_or_stay(_run_for(session, state, None, flags))
        return
    if not state.picked:
        require_writable_pin(session, state)
    folder = BumpFolder(work.root / BUMP_FOLDER)
    folder.clear()
    folder.save(state)
    try:
        _run_or_stay(_run_for(session, state, work, flags))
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
        run.recorder.info(f"the {run.command} is abandoned; the recipe and patches are as they were")
        return

    recipe = run.session.recipe
    if not state.owner.has_pin_of(recipe) and recipe.source.pin != state.written_pin:
        raise UsageError(
            "the recipe's pin has changed since this bump began", "Restore the old pin in the recipe, or use --abort."
        )
    if action is Action.SKIP:
        if stop is None:
            raise UsageError("the bump has not stopped at a patch", "Use --continue or --abort.")
        state.skipped.append(stop.key)
        tree.forget_stop()
    elif stop:
        tree.take_resolution(run.pins.new, stop)
    _run_or_stay(run)
    tree.folder.clear()
