"""A session for what a bump would write, before it is written."""

from dataclasses import replace

from patchkit.events import Recorder
from patchkit.ggml.setting import Setting
from patchkit.patching.model import Patch
from patchkit.patching.plan import Plan, make_plan
from patchkit.project.options import Options
from patchkit.project.session import Session
from patchkit.project.verdict import report_plan
from patchkit.source.checkout import checkout_folder
from patchkit.source.fetch import Fetched


class CandidateSession(Session):
    """It works in the cache, so the user's work folder stays as it is, whatever the verdict."""

    def __init__(
        self, outer: Session, options: Options, fetched: Fetched, patches: list[Patch], recorder: Recorder
    ) -> None:
        super().__init__(outer.recipe.path, replace(options, ref=None), recorder)
        self.argument = outer.argument
        self.work_root = checkout_folder(outer.work_root) / "work"
        vars(self).update(fetched=fetched, patches=patches, own_files=outer.own_files)

    @property
    def arguments(self) -> str:
        return f"{super().arguments} --ref {self.fetched.pin}"

    def reread(self) -> None:
        """Its patches are in no file."""

    def plan(self, setting: Setting, strict: bool = False) -> Plan:
        plan = make_plan(self.patches, self.fetched.tree, setting)
        if plan.failures:
            report_plan(plan, self.recorder, False, "Check the patch's `when`.")
        self.add_copies(plan.tree)
        return plan
