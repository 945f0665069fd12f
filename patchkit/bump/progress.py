"""The work that a stopped bump has done, so that `--continue` redoes only what a resolution changed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from patchkit.bump.blobs import Blobs, StoredChanges, StoredMerge
from patchkit.bump.carried import Carried, Method
from patchkit.bump.excerpts import Excerpt, excerpts, replayed, shifted
from patchkit.bump.resolutions import Ids, ids_in
from patchkit.merge.whole_files import is_text
from patchkit.patching.model import Step, Verdict
from patchkit.results import HunkResult, State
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
    excerpts: dict[str, list[Excerpt]]
    """For the files in which it can be made again without a merge."""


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

    def recall(self, name: str, blank: Carried, is_only_reported: bool) -> Carried | None:
        stored = self._stored.steps.get(name)
        if stored is None or self._blobs is None:
            return None
        carried = replace(blank, merged=self._blobs.load_merge(stored.merged), method=stored.method, note=stored.note)
        now = ids_in(blank.before, stored.basis)
        changed = [path for path in now if now[path] != stored.basis[path]]
        # The bump stops before such a step, so it is merged afresh only when its turn comes.
        if not changed or is_only_reported:
            return carried
        if stored.excerpts.keys() >= set(changed):
            return _replayed(carried, {path: stored.excerpts[path] for path in changed})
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
            basis = ids_in(carried.before, files)
            self._stored.steps[name] = _StoredStep(basis, merged, carried.method, carried.note, _excerpts_of(carried))
        blobs.folder.mkdir(parents=True, exist_ok=True)
        write_record(blobs.folder / _FILE, self._stored)


def _excerpts_of(carried: Carried) -> dict[str, list[Excerpt]]:
    if carried.method is not Method.MERGED or carried.state.failed:
        return {}
    # What shows a hunk to be absorbed is in no excerpt, and a resolution may take it away.
    with_absorbed = {hunk.file for hunk in carried.merged.hunks if hunk.state == State.RETIRED}
    found = {}
    for path, after in carried.merged.changes.items():
        before = carried.before.get(path)
        if not before or not after or before.mode != after.mode or path in with_absorbed:
            continue
        if is_text(before) and is_text(after):
            found[path] = excerpts(path, before, after)
    return found


def _replayed(carried: Carried, found: dict[str, list[Excerpt]]) -> Carried | None:
    changes, hunks = dict(carried.merged.changes), list(carried.merged.hunks)
    for path, replacements in found.items():
        entry = carried.before.get(path)
        result = replayed(entry, replacements) if entry else None
        if result is None:
            return None
        changes[path], shifts = result
        for index, hunk in enumerate(hunks):
            if hunk.file == path:
                hunks[index] = shifted(hunk, shifts)
    return replace(carried, merged=replace(carried.merged, hunks=hunks, changes=changes))
