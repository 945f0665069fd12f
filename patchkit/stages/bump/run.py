"""One run of a bump: it carries the series, and then stops at a conflict or writes the result."""

from collections.abc import Callable
from dataclasses import replace

from patchkit.bump.carried import Carried, Method
from patchkit.bump.carry import CarriedSeries, Carrier
from patchkit.bump.progress import Progress
from patchkit.bump.resolutions import RESOLUTIONS, Remembered, ids_in
from patchkit.bump.state import BumpState
from patchkit.errors import PatchError
from patchkit.events import Recorder
from patchkit.patching.model import Patch
from patchkit.patching.plan import make_plan
from patchkit.project.files import Project
from patchkit.project.session import Session
from patchkit.project.verdict import report_plan
from patchkit.project.workdir import WorkDir
from patchkit.source.history import History, compare_url
from patchkit.stages.bump.compiler import MergeCheck
from patchkit.stages.bump.faults import scan_new_tree
from patchkit.stages.bump.pins import Pins
from patchkit.stages.bump.report import Reporter
from patchkit.stages.bump.tree import BumpTree
from patchkit.stages.bump.write import add_cures, bumped_project, patches_after, preview
from patchkit.support.cache import digest
from patchkit.support.files import shown
from patchkit.support.trees import Overlay
from patchkit.support.wording import counted, listed

Prover = Callable[[Session, Pins, list[Patch]], None]
"""Verifies the new pin with these patches, and raises unless it passes."""


class BumpRun:
    command = "bump"

    def __init__(self, session: Session, state: BumpState, work: WorkDir | None, prove: Prover | None = None) -> None:
        """Without `work`, it is a dry run."""
        self._prove = prove
        self.session, self.state, self.recorder = session, state, session.recorder
        self.pins = Pins(session, state)
        self.tree = BumpTree(work, state) if work else None
        self._progress = Progress(self.tree.folder.blobs if self.tree else None)
        self._is_first = not state.shown
        self._reporter = Reporter(self.recorder, state.shown)
        self.recorder.report.previous_pin, self.recorder.report.pin = state.old.pin, state.new.pin

    @property
    def patches(self) -> list[Patch]:
        return self.session.patches

    @property
    def history(self) -> History | None:
        return self.pins.history

    @property
    def has_nothing_to_do(self) -> bool:
        """Also a pin that was moved by hand, with --from, has patches to carry."""
        state = self.state
        if state.old.pin != state.new.pin and not (state.old.sha256 and state.old.sha256 == state.new.sha256):
            return False
        current = self.pins.fetcher.fetch(self.session.recipe.source)
        return current.pin == state.old.pin and not state.new.location

    def stay(self) -> None:
        """The patches are judged as `check` would, so that a quiet night does not hide a stale one."""
        self.recorder.notice("the pin is there already, so there is nothing to carry")
        plan = make_plan(self.session.patches, self.pins.new, self.pins.setting)
        carry = self.session.command("bump", "--from OLD_PIN")
        hint = f"Correct the patch; or, if the pin was moved by hand, carry the patches over: {carry}"
        report_plan(plan, self.recorder, False, hint)
        cures = scan_new_tree(self.pins, plan.tree, self._reporter, has_conflicts=False)
        if cures:
            project = self.session.project()
            add_cures(project, cures)
            self._write(project)

    def run(self) -> None:
        with self.recorder.stage("carry"):
            series = self.carry()
            self._reporter.patches(
                [patch for patch in self.patches if series.of(patch) or not patch.steps], series, self.history
            )
        self._report_commits()
        if self.tree:
            self.tree.set_aside_resolutions(but=[one.key for one in series.steps if one.method is Method.BY_HAND])
        if series.conflicts:
            # Between the first run and the last, a scan would cost more than all that is redone.
            if self._is_first:
                scan_new_tree(self.pins, series.tree, self._reporter, has_conflicts=True)
            raise self._stop(series.conflicts)
        whole = Overlay(series.tree.base, series.tree.changes)
        self.session.add_copies(whole)
        project = self.project(series)
        self._compile(series, whole)
        cures = scan_new_tree(self.pins, series.tree, self._reporter, has_conflicts=False)
        if self.state.verify and self._prove:
            self._prove(self.session, self.pins, patches_after(self.patches, series, cures))
        add_cures(project, cures)
        self._write(project)

    def project(self, series: CarriedSeries) -> Project:
        """With the edits that the carried series asks for. Nothing is written yet."""
        return bumped_project(self.session, self.state, series)

    def carrier(self) -> Carrier:
        carrier = replace(self.pins.carrier(), progress=self._progress)
        carrier.remembered = Remembered(self.session.work_root / RESOLUTIONS)
        if self.tree:
            carrier.resolutions = self.tree.folder.resolutions(self.state)
        return carrier

    def carry(self) -> CarriedSeries:
        return self.carrier().carry(self.patches)

    def finish(self) -> None:
        """After the recipe and patches were written. Safe to repeat."""
        place = self.session.recipe.source.pin_place
        if place and not self.state.picked:
            place.stage(self.state.written_pin, self.recorder)
        self.leave()

    def leave(self) -> None:
        """End the bump. A work tree is brought in step with the recipe as it now is."""
        assert self.tree
        self.tree.remove_repository()
        if self.tree.work.has_tree:
            # A session of its own, as its notices about the series have all been given.
            session = Session(self.session.recipe.path, self.session.options, Recorder())
            source = session.with_own_files(self.pins.fetcher.fetch(session.recipe.source).tree)
            patched = make_plan(session.patches, source, self.pins.setting).tree
            session.add_copies(patched)
            self.tree.become(source, patched.changes)
        self.tree.folder.clear()

    def _write(self, project: Project) -> None:
        if self.tree is None:
            preview(project)
            return
        changes = project.changes()
        self.state.final_files = ids_in(Overlay(self.pins.new, changes), changes)
        self.tree.folder.save(self.state)
        project.commit()
        self.finish()

    def _report_commits(self) -> None:
        history, state, report = self.history, self.state, self.recorder.report
        if history is None:
            return
        report.compare_url = compare_url(history.source.location, state.old.pin, state.new.pin)
        if self._is_first:
            state.upstream_commits = [str(commit) for commit in history.commits]
            if state.upstream_commits:
                count = counted(len(state.upstream_commits), "new commit")
                self.recorder.info(f"upstream has {count} {report.compare_url or ''}".rstrip())
        report.upstream_commits = state.upstream_commits

    def _compile(self, series: CarriedSeries, whole: Overlay) -> None:
        """A merge that the compiler rejects stops the bump, once: the error may also be upstream's own."""
        check = MergeCheck(self.session, series)
        if self.tree is None:
            check.skip("a dry run leaves the work tree alone")
            return
        built = check.find_build()
        if built is None:
            return
        self.tree.forget_stop()
        self.tree.become(self.pins.new, whole.changes)
        errors = check.run(built)
        names = {digest(error.file, error.message.partition("\n")[0]) for error in errors}
        cause = check.likeliest_cause(errors)
        if cause and not names.issubset(self.state.compiler_errors):
            self.state.compiler_errors += sorted(names)
            held = cause.held("the compiler rejects the merge")
            self._reporter.revise(series, held)
            raise self._stop([held])
        if errors:
            self.recorder.warning(
                f"the compiler finds {counted(len(errors), 'error')} in the files that the patches touch"
            )

    def _stop(self, conflicts: list[Carried]) -> PatchError:
        first = conflicts[0]
        message = f"{first.patch.name} conflicts"
        others = {one.patch.path for one in conflicts} - {first.patch.path}
        if others:
            message += f", and {len(others)} more after it"
        message += "; the recipe and patches are unchanged"
        if self.tree is None:
            return PatchError(message, "Run it without --dry-run to resolve that in the work tree.")
        self._progress.save()
        self.tree.stop_at(self.pins.new, first)
        go_on = self.session.command(self.command, "--continue")
        return PatchError(message, f"{self._task(first)}, then run `{go_on}`; or --skip the patch, or --abort.")

    def _task(self, stopped: Carried) -> str:
        if not stopped.step.has_base:
            return f"Correct the rule {stopped.patch.name}"
        paths = {hunk.file for hunk in stopped.merged.hunks if hunk.state.failed}
        files = listed([shown(self.session.work_root / "src" / path) for path in sorted(paths)])
        if stopped.merged.conflicts:
            return f"Resolve {files}"
        return f"Review {files}"
