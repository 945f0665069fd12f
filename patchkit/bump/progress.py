"""The work that a stopped bump has done, so that `--continue` redoes only what a resolution changed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from patchkit.bump.blobs import Blobs, StoredChanges, StoredMerge
from patchkit.bump.carried import Carried, Method
from patchkit.bump.resolutions import Ids, ids_in
from patchkit.patching.model import Step, Verdict
from patchkit.results import HunkResult
from patchkit.support.cache import digest
from patchkit.support.records import read_cached, write_record
from patchkit.support.trees import Overlay

_FILE = "progress.json"


@dataclass(frozen=True)
class _StoredVerdict:
    hunks: list[HunkResult]
    changes: StoredChanges


@dataclass(frozen=True)
class _StoredStep:
    basis: Ids
    """The new tree's files that it was merged into."""
    merged: StoredMerge
    method: Method
    note: str


@dataclass
class _Stored:
    verdicts: dict[str, _StoredVerdict] = field(default_factory=dict)
    steps: dict[str, _StoredStep] = field(default_factory=dict)
    cured: dict[str, bool] = field(default_factory=dict)


class Progress:
    """Nothing is written until `save`, as most bumps never stop."""

    def __init__(self, blobs: Blobs | None = None) -> None:
        self._blobs = blobs
        self._stored = _Stored()
        if blobs:
            self._stored = read_cached(blobs.folder / _FILE, _Stored) or self._stored
        self._verdicts: dict[str, Verdict] = {}
        self._steps: dict[str, tuple[Carried, set[str]]] = {}

    def on_old_tree(self, name: str, step: Step, old: Overlay) -> Verdict:
        stored = self._stored.verdicts.get(name)
        if stored and self._blobs:
            return Verdict(stored.hunks, self._blobs.load(stored.changes))
        if name not in self._verdicts:
            self._verdicts[name] = step.apply(old, old.base)
        return self._verdicts[name]

    def is_cured(self, blank: Carried, find_out: Callable[[], bool]) -> bool:
        """A fault may be in any file, so the answer holds only for the very same tree."""
        name = digest(blank.key, ids_in(blank.before, blank.before.changes))
        if name not in self._stored.cured:
            self._stored.cured[name] = find_out()
        return self._stored.cured[name]

    def recall(self, name: str, blank: Carried) -> Carried | None:
        stored = self._stored.steps.get(name)
        if stored and self._blobs and stored.basis == ids_in(blank.before, stored.basis):
            return replace(blank, merged=self._blobs.load_merge(stored.merged), method=stored.method, note=stored.note)
        return None

    def keep(self, name: str, carried: Carried, touched: Collection[str]) -> None:
        # Code that moved is merged into files that the step does not name.
        files = {*touched, *carried.merged.changes, *(hunk.file for hunk in carried.merged.hunks)}
        self._steps[name] = (carried, files)

    def save(self) -> None:
        blobs = self._blobs
        assert blobs
        for name, verdict in self._verdicts.items():
            self._stored.verdicts[name] = _StoredVerdict(verdict.hunks, blobs.store(verdict.changes))
        for name, (carried, files) in self._steps.items():
            merged = blobs.store_merge(carried.merged)
            self._stored.steps[name] = _StoredStep(ids_in(carried.before, files), merged, carried.method, carried.note)
        blobs.folder.mkdir(parents=True, exist_ok=True)
        write_record(blobs.folder / _FILE, self._stored)
