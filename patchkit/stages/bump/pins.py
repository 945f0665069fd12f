"""The two trees of a bump, and the carrier between them."""

from dataclasses import dataclass, replace
from functools import cached_property

from patchkit.bump.backports import Backports
from patchkit.bump.carry import Carrier
from patchkit.bump.state import BumpState, End, restored
from patchkit.bump.step import StepMerger
from patchkit.ggml.setting import Setting
from patchkit.project.jobs import settle_job
from patchkit.project.session import Session
from patchkit.recipe.source import SourceKind
from patchkit.source.fetch import Fetcher
from patchkit.source.history import History
from patchkit.source.snapshot import Snapshot


@dataclass
class Pins:
    session: Session
    state: BumpState

    @cached_property
    def fetcher(self) -> Fetcher:
        mirror = self.session.fetcher.mirror or restored(self.state.mirror, self.session.recipe)
        return replace(self.session.fetcher, mirror=mirror or None)

    @cached_property
    def setting(self) -> Setting:
        return settle_job(self.session.recipe, self.session.options).setting

    @cached_property
    def old(self) -> Snapshot:
        return self._tree(self.state.old)

    @cached_property
    def new(self) -> Snapshot:
        return self._tree(self.state.new)

    @cached_property
    def history(self) -> History | None:
        source = self.session.recipe.source
        if source.kind != SourceKind.GIT:
            return None
        return History(self.fetcher, source, self.state.old.pin, self.state.new.pin)

    def carrier(self) -> Carrier:
        # Whether a patch is still needed is asked for every ROCm and GPU, not for this machine's.
        setting = replace(self.setting, variant=None, rocm=None, gpu_targets=())
        changed = [path for path, stamp in self.new.manifest.items() if self.old.manifest.get(path) != stamp]
        merger = StepMerger(changed, setting)
        if self.history:
            merger.backports = Backports(self.history)
        return Carrier(self.old, self.new, merger, setting, strict=self.state.strict, skipped=self.state.skipped)

    def _tree(self, end: End) -> Snapshot:
        return self.session.with_own_files(self.fetcher.fetch(end.source(self.session.recipe)).tree)
