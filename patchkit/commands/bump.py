"""Moves a recipe's pin, and carries its patches along."""

import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from patchkit.bump import state as bump_state
from patchkit.bump.carry import Carried, Carrier, Resolution, basis_of, summarise
from patchkit.bump.state import BumpState
from patchkit.errors import PatchError, UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.ggml.setting import Setting
from patchkit.patching.model import Rule
from patchkit.patching.plan import make_plan
from patchkit.patching.target import Target
from patchkit.project.files import Project
from patchkit.project.jobs import settle_job
from patchkit.project.options import Options, StrPath
from patchkit.project.session import BUMP_FOLDER, Session, checked_location, checked_ref
from patchkit.project.workdir import WorkDir
from patchkit.recipe.arguments import is_remote
from patchkit.recipe.source import Source
from patchkit.results import PatchResult, Report, State
from patchkit.source.snapshot import Snapshot
from patchkit.stages.carry import save_patch
from patchkit.stages.scan import scan_tree
from patchkit.support.files import shown
from patchkit.support.trees import Changes, Folder, Overlay
from patchkit.support.wording import listed
from patchkit.syntax.linediff import compare, moved_start

ACTIONS = ("continue", "skip", "abort")
_MARKER = re.compile(rb"(?m)^(<{7}|>{7})( |\r?$)")


def bump_pin(
    recipe: StrPath,
    options: Options | None = None,
    *,
    to: str | None = None,
    from_ref: str | None = None,
    dry_run: bool = False,
    strict: bool = False,
    action: str | None = None,
    listener: Listener | None = None,
) -> Report:
    """`action` is "continue", "skip" or "abort", after a conflict. A conflict raises PatchError."""
    with recording(listener) as recorder:
        session = Session(recipe, options, recorder)
        if action and (action not in ACTIONS or to or from_ref or dry_run):
            raise UsageError(f"--{action} goes on with a bump as it was begun", "Drop --to, --from and --dry-run.")
        if dry_run:
            _Bump(session, _begin(session, to, from_ref, strict), None).run()
            return recorder.report
        with session.work_dir(during_bump=True) as work:
            state = BumpState.load(work.root / BUMP_FOLDER)
            if state and _was_written(session, state):
                recorder.notice("the interrupted bump had already written the recipe and its patches")
                _Bump(session, state, work).leave()
                if action:
                    return recorder.report
                state = None
            if action and state:
                _Bump(session, state, work).act(action)
            elif action:
                raise UsageError("no bump is in progress", f"Begin one with `{session.command('bump')}`.")
            else:
                _require_clean(session, work, state)
                _Bump(session, _begin(session, to, from_ref, strict), work).run()
        return recorder.report


def _require_clean(session: Session, work: WorkDir, state: BumpState | None) -> None:
    if state and (state.conflict or state.resolutions):
        raise UsageError(
            "a bump is in progress", f"Go on with `{session.command('bump', '--continue')}`, --skip or --abort."
        )
    if edits := sorted(work.edits()):
        raise UsageError(
            f"{shown(work.src)} has edits that no patch holds: {listed(edits)}",
            f"Save them with `{session.command('refresh', '--new NAME')}`, or drop them: `apply --discard-edits`.",
        )


def _was_written(session: Session, state: BumpState) -> bool:
    root = Project(session.recipe, session.recorder).root
    return bool(state.final_files) and basis_of(state.final_files, Folder(root)) == state.final_files


def _begin(session: Session, to: str | None, from_ref: str | None, strict: bool) -> BumpState:
    """Both ends are fetched and pinned down, so that `--continue` means the same revisions."""
    source, recorder = session.recipe.source, session.recorder
    if source.kind == "archive" and not to:
        raise UsageError("an archive has no newer version to look up", "Give its new address or path with --to.")

    def at(ref: str, flag: str) -> Source:
        if source.kind == "archive":
            return replace(source, location=checked_location(ref, "archive", flag), pin="", sha256="")
        return source if ref == source.pin else replace(source, pin=ref and checked_ref(ref, flag), sha256="")

    _ = session.patches
    wanted = to or ("" if source.kind == "pypi" else source.track or "HEAD")
    with recorder.stage("fetch"):
        ends = [at(from_ref, "--from") if from_ref else source, at(wanted, "--to")]
        fetched = [session.fetcher.fetch(end) for end in ends]
    old, new = (replace(end, pin=got.pin, sha256=got.sha256) for end, got in zip(ends, fetched, strict=True))
    is_tag = [
        not got.moves and not got.pin.startswith(ref.lower())
        for ref, got in zip((source.pin, wanted), fetched, strict=True)
    ]
    keeps_tags = source.kind == "git" and (all(is_tag) or (wanted == source.pin and not fetched[1].moves))
    return BumpState(old, new, wanted if keeps_tags else new.pin, session.fetcher.mirror, strict)


class _Bump:
    def __init__(self, session: Session, state: BumpState, work: WorkDir | None) -> None:
        self.session, self.state, self.work, self.recorder = session, state, work, session.recorder
        self.folder = session.work_root / BUMP_FOLDER
        self.fetcher = replace(session.fetcher, mirror=session.fetcher.mirror or state.mirror)
        self.setting = settle_job(session.recipe, session.options).setting
        self.recorder.report.previous_pin, self.recorder.report.pin = state.old.pin, state.new.pin

    def _carry(self) -> tuple[Snapshot, list[list[Carried]], Overlay]:
        state = self.state
        old, new = (self.fetcher.fetch(source).tree for source in (state.old, state.new))
        changed = cache(lambda: [path for path, stamp in new.manifest.items() if old.manifest.get(path) != stamp])
        hint = "If the pin was moved by hand, name the revision that the patches fit with --from REF."
        # Whether a patch is still needed is asked for every ROCm and GPU, not for this machine's.
        carrier = Carrier(
            old, new, changed, Setting(cmake=self.setting.cmake), state.strict, state.resolutions, state.skipped, hint
        )
        return new, *carrier.carry(self.session.patches)

    def run(self) -> None:
        state, patches = self.state, self.session.patches
        self.recorder.info(f"from {state.old.pin} to {state.new.pin}")
        if state.old == state.new and state.new.pin.startswith(self.session.fetched.pin):
            for patch in patches:
                self.recorder.add(PatchResult(patch.name, State.CARRIED))
            self.recorder.notice("the pin is there already, so there is nothing to do")
            return bump_state.clear(self.folder) if self.work else None
        is_fresh = not (state.conflict or state.resolutions or state.skipped)
        try:
            if self.work:
                state.save(self.folder)
            return self._run_saved()
        except (PatchError, UsageError):
            if self.work and is_fresh and not state.conflict:
                bump_state.clear(self.folder)
            raise

    def _run_saved(self) -> None:
        patches = self.session.patches
        with self.recorder.stage("carry"):
            source, carried, tree = self._carry()
            conflicts = [step for steps in carried for step in steps if step.state == State.CONFLICT]
            self._add_history(conflicts, source)
            for patch, steps in zip(patches, carried, strict=True):
                self.recorder.add(summarise(patch, steps))
        build = self.session.recipe.build
        if (not build or build.variant == "hipblas") and scan_tree(
            tree, self.setting, self.session.recipe.waivers, self.recorder
        ):
            cause = (
                "Some may be the conflicting patches' to cure."
                if conflicts
                else f"Try `{self.session.command('scan', '--fix')}`."
            )
            self.recorder.warning(f"the new tree has faults that will break the HIP build. {cause}")
        if conflicts:
            self._stop_at(conflicts, source)
        project = self._project(carried)
        if self.work is None:
            for path, new in sorted(project.changes().items()):
                self.recorder.info(f"would {'write' if new else 'delete'} {shown(project.root / path)}")
            return
        self.state.final_files = {path: new.id if new else None for path, new in project.changes().items()}
        self.state.save(self.folder)
        project.commit()
        self.leave()

    def _stop_at(self, conflicts: list[Carried], source: Snapshot) -> None:
        first, count = conflicts[0], len({step.key.rpartition("#")[0] for step in conflicts})
        name = Path(first.key.rpartition("#")[0]).name
        message = (
            f"{name} conflicts"
            + (f", and {count - 1} more after it" if count > 1 else "")
            + "; the recipe and patches are unchanged"
        )
        if self.work is None:
            raise PatchError(message, "Run it without --dry-run to resolve that in the work tree.")
        # The tree first: a state that names a conflict promises that its markers are there.
        self.work.sync(source, first.before.changes | first.merged.changes, discard_edits=True)
        self.state.conflict = first.key
        self.state.save(self.folder)
        files = listed(sorted({shown(self.work.src / hunk.file) for hunk in first.merged.hunks if hunk.state.failed}))
        todo = f"Correct the rule {name}" if isinstance(first.step, Rule) else f"Resolve {files}"
        raise PatchError(
            message,
            f"{todo}, then run `{self.session.command('bump', '--continue')}`; or --skip the patch, or --abort.",
        )

    def _add_history(self, conflicts: list[Carried], source: Snapshot) -> None:
        from patchkit.source.history import History

        old, new = self.state.old, self.state.new
        if not conflicts or new.kind != "git":
            return
        history = History(self.fetcher.mirror or new.location, old.pin, new.pin, self.fetcher.offline, self.recorder)
        for step in conflicts:
            failed = [index for index, hunk in enumerate(step.merged.hunks) if hunk.state.failed]
            for index, (path, start, end) in zip(failed[:5], step.merged.disputed, strict=False):
                patched, pristine = step.before.get(path), source.get(path)
                if patched and pristine and patched != pristine:  # the lines as upstream numbers them
                    at = moved_start(compare(Target(path, patched).lines, Target(path, pristine).lines), start, start)
                    start, end = (at, at + end - start) if at is not None else (0, 0)
                span = (start + 1, end) if end > start else (start, end + bool(end))
                if commits := history.commits(f"{new.subdir}/{path}".lstrip("/"), *span):
                    hunk = step.merged.hunks[index]
                    step.merged.hunks[index] = replace(
                        hunk, message="\n".join([hunk.message, *(f"  upstream: {c}" for c in commits)])
                    )

    def _project(self, carried: list[list[Carried]]) -> Project:
        project, new = Project(self.session.recipe, self.recorder), self.state.new
        for patch, steps in zip(self.session.patches, carried, strict=True):
            save_patch(project, patch, steps)
        if new.kind == "archive":
            home = self.session.recipe.path.resolve().parent
            is_near = not is_remote(new.location) and Path(new.location).is_relative_to(project.root)
            project.recipe_text.set_source("archive", os.path.relpath(new.location, home) if is_near else new.location)
            if self.session.recipe.source.pin:
                self.recorder.warning("`pin` only labels an archive. Update it by hand.")
        else:
            project.recipe_text.set_source("pin", self.state.written_pin)
        project.recipe_text.set_source("sha256", new.sha256)
        return project

    def act(self, action: str) -> None:
        state = self.state
        if self.work and not (state.conflict or state.resolutions or state.skipped):
            _require_clean(self.session, self.work, None)  # it was only interrupted, so edits are not its own
        if action == "abort":
            self.leave()
            self.recorder.report.previous_pin, self.recorder.report.pin = None, state.old.pin
            return self.recorder.info("the bump is given up; the recipe and patches are as they were")
        if action == "skip" and not state.conflict:
            raise UsageError("the bump has not stopped at a patch", "Use --continue or --abort.")
        if action == "skip":
            state.skipped.append(state.conflict)
        elif state.conflict:
            self._take_resolution()
        state.conflict = ""
        state.save(self.folder)
        return self._run_saved()

    def _take_resolution(self) -> None:
        assert self.work
        steps = [step for steps in self._carry()[1] for step in steps]
        step = next((step for step in steps if step.key == self.state.conflict), None)
        edits = self.work.edits()
        if step is None or isinstance(step.step, Rule) or step.state != State.CONFLICT:
            if edits:
                raise UsageError(
                    f"the edits to {listed(sorted(edits))} belong to no diff that is in conflict, and would be lost",
                    "A rule is corrected in its own file. Undo those edits, or use --skip or --abort.",
                )
            return
        changes: Changes = {path: Folder(self.work.src).get(path) for path in {*step.merged.changes, *edits}}
        for path, entry in sorted(changes.items()):
            had = step.before.get(path)
            if entry and len(_MARKER.findall(entry.data)) > len(_MARKER.findall(had.data if had else b"")):
                raise PatchError(
                    f"{shown(self.work.src / path)} still has conflict markers", "Resolve them, then --continue."
                )
        self.state.resolutions[step.key] = Resolution(changes, basis_of(changes, step.before))

    def leave(self) -> None:
        """End the bump. A work tree is brought in step with the recipe as it now is."""
        assert self.work
        if self.work.state.get("files"):
            session = Session(self.session.recipe.path, self.session.options, Recorder())
            source = self.fetcher.fetch(session.recipe.source).tree
            self.work.sync(source, make_plan(session.patches, source, self.setting).tree.changes, discard_edits=True)
        bump_state.clear(self.folder)
