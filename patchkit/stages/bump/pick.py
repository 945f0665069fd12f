"""A run of `pick`. It is a bump that leaves the pin where it is, and carries commits onto the end of the series."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from patchkit.bump.carried import Carried
from patchkit.bump.carry import CarriedSeries
from patchkit.bump.origin import names_commit, with_origin
from patchkit.bump.progress import Progress
from patchkit.bump.state import Picked, restored
from patchkit.bump.step import StepMerger
from patchkit.patching.model import Patch
from patchkit.patching.plan import make_plan
from patchkit.patching.series import parse_steps
from patchkit.project.files import Project
from patchkit.project.verdict import report_plan
from patchkit.recipe.arguments import without_login
from patchkit.recipe.source import SourceKind
from patchkit.results import State
from patchkit.source.commits import Repository
from patchkit.source.history import History
from patchkit.stages.bump.run import BumpRun
from patchkit.support.trees import Overlay


class PickRun(BumpRun):
    command = "pick"

    @property
    def has_nothing_to_do(self) -> bool:
        return False

    @property
    def history(self) -> None:
        return None

    @cached_property
    def _patches(self) -> dict[Picked, Patch]:
        """Without the commits that would add nothing."""
        patches = {}
        for picked in self.state.picked:
            mail = self._repository(picked).mail(picked.commit, self.session.recipe.source.subdir)
            if reason := self._why_not(picked, mail):
                self.recorder.notice(f"{picked.commit[:12]} is left out: {reason}")
            else:
                patches[picked] = Patch(picked.name, Path(picked.commit), parse_steps(mail, picked.name))
        return patches

    @property
    def patches(self) -> list[Patch]:
        return list(self._patches.values())

    def carry(self) -> CarriedSeries:
        """Each commit has a base of its own. Those after a conflict wait, as they mostly build on it."""
        steps: list[Carried] = []
        tree = self._patched_pin()
        for picked, patch in self._patches.items():
            base = self._repository(picked).tree_before(picked.commit, self.session.recipe.source.subdir, self.pins.new)
            carrier = replace(self.carrier(), old=base, earlier=tree.changes, progress=Progress())
            carrier.merger = StepMerger(base.changed, carrier.setting)
            series = carrier.carry([patch])
            steps += series.steps
            tree = series.tree
            if series.conflicts:
                break
        return CarriedSeries(steps, tree)

    def project(self, series: CarriedSeries) -> Project:
        texts = {}
        for picked, patch in self._patches.items():
            origin = without_login(self.session.recipe.source.location if not picked.location else picked.location)
            for carried in series.of(patch):
                if carried.state != State.RETIRED:
                    (step,) = parse_steps(carried.step.as_diff(carried.before, carried.merged.changes), picked.name)
                    texts[picked.name] = with_origin(step, carried.before, origin, picked.commit)
        project = self.session.project()
        if texts:
            project.add(texts)
        else:
            self.recorder.notice("there is nothing to add, so the recipe and patches are unchanged")
        return project

    def _patched_pin(self) -> Overlay:
        plan = make_plan(self.session.patches, self.pins.new, self.pins.carrier().setting)
        if plan.failures:
            report_plan(plan, self.recorder, False, "Correct the patch first: `pick` adds to the end of the series.")
        return plan.tree

    def _repository(self, picked: Picked) -> Repository:
        fetcher = self.pins.fetcher
        location = (
            restored(picked.location, self.session.recipe) or fetcher.mirror or self.session.recipe.source.location
        )
        return Repository(location, fetcher)

    def _why_not(self, picked: Picked, mail: str) -> str:
        source = self.session.recipe.source
        for patch in self.session.patches:
            if any(names_commit(step, picked.commit) for step in patch.steps):
                return f"the series has it already, as {patch.name}"
        if (
            source.kind == SourceKind.GIT
            and History(self.pins.fetcher, source, picked.commit, self.state.new.pin).is_forward
        ):
            return "the pin has it already"
        if "\ndiff --git " not in mail:
            return f"it changes nothing in {source.subdir or 'the tree'}"
        return ""
