"""What the user made of conflicts: exactly, for this bump, and as `git rerere` does, for later ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from patchkit.bump.blobs import Blobs, StoredChanges
from patchkit.bump.carried import Carried
from patchkit.merge.git_merge import git_merge
from patchkit.merge.markers import without_reasons
from patchkit.merge.merged import Merged
from patchkit.merge.whole_files import is_text
from patchkit.results import State
from patchkit.support.cache import digest
from patchkit.support.files import shown
from patchkit.support.records import read_record, write_record
from patchkit.support.trees import Changes, Entry, Overlay, Tree

RESOLUTIONS = "resolutions"
"""The folder inside a work folder."""

Ids = dict[str, str | None]


def ids_in(tree: Tree, paths: Iterable[str]) -> Ids:
    entries = {path: tree.get(path) for path in paths}
    return {path: entry.id if entry else None for path, entry in entries.items()}


@dataclass(frozen=True)
class Resolution:
    """The files of one step, as the user left them."""

    changes: Changes
    basis: Ids
    """What the same files were before that step."""

    def fits(self, before: Tree) -> bool:
        return self.basis == ids_in(before, self.basis)


@dataclass(frozen=True)
class _Record:
    format: Literal[1]
    fingerprints: dict[str, str]
    """Of the conflict in each file that had one."""
    marked: StoredChanges
    resolved: StoredChanges
    is_confirmed: bool
    """Taken by `--continue`, as opposed to found in the tree by `--abort`."""


class Remembered:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hint = f"Delete {shown(folder)}, and resolve the conflict again."
        self._blobs = Blobs(folder / "files", self._hint)

    def add(self, unresolved: Merged, before: Tree, resolved: Changes, is_confirmed: bool) -> None:
        """`before` is the tree that `unresolved` was merged into."""
        if not unresolved.conflicts:
            return
        marked = Overlay(before, unresolved.changes)
        edited = {
            path: new for path, new in resolved.items() if new != marked.get(path) or path in unresolved.conflicts
        }
        fingerprints = {path: conflict.fingerprint for path, conflict in unresolved.conflicts.items()}
        stored_marked = self._blobs.store({path: marked.get(path) for path in edited})
        record = _Record(1, fingerprints, stored_marked, self._blobs.store(edited), is_confirmed)
        self.folder.mkdir(exist_ok=True)
        write_record(self.folder / f"{digest(fingerprints)}.json", record)
        vars(self).pop("_records", None)

    def replay(self, carried: Carried) -> Carried:
        """With those of its conflicts resolved that were resolved before."""
        merged = carried.merged
        is_confirmed = True
        for path, record in self._records:
            replayed = self._replayed(record, merged, carried.before, f"resolved as before, by {shown(path)}")
            if replayed:
                merged = replayed
                is_confirmed &= record.is_confirmed
        if merged is carried.merged:
            return carried
        resolved = replace(carried, merged=merged, unresolved=carried.merged, note="")
        if merged.conflicts:
            return resolved
        if not is_confirmed:
            return resolved.held("your resolution from before --abort is back in the work tree; review it")
        if not resolved.after.differences(carried.before):
            hunks = [replace(hunk, state=State.RETIRED) for hunk in merged.hunks]
            return replace(resolved, merged=replace(merged, hunks=hunks), note="resolved to upstream's version")
        return resolved

    @cached_property
    def _records(self) -> list[tuple[Path, _Record]]:
        """Newest first."""
        paths = sorted(self.folder.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
        records = [(path, read_record(path, _Record, self._hint)) for path in paths]
        return [(path, record) for path, record in records if record]

    def _replayed(self, record: _Record, merged: Merged, before: Tree, message: str) -> Merged | None:
        current = {path: conflict.fingerprint for path, conflict in merged.conflicts.items()}
        same = {path for path, fingerprint in record.fingerprints.items() if current.get(path) == fingerprint}
        others = record.resolved.keys() - record.fingerprints.keys()
        # Edits to other files may belong to any of the record's conflicts, so they need all of them.
        if not same or (others and same != record.fingerprints.keys()):
            return None
        marked, resolved = self._blobs.load(record.marked), self._blobs.load(record.resolved)
        tree = Overlay(before, merged.changes)
        for path in same | others:
            then, now = without_reasons(marked[path]), without_reasons(tree.get(path))
            if now == then:
                tree.changes[path] = resolved[path]
            elif entry := _merged_over(then, resolved[path], now):
                tree.changes[path] = entry
            else:
                return None
        hunks = list(merged.hunks)
        for index, hunk in enumerate(hunks):
            if hunk.state == State.CONFLICT and hunk.file in same:
                hunks[index] = replace(hunk, state=State.MERGED, message=message)
        conflicts = {path: conflict for path, conflict in merged.conflicts.items() if path not in same}
        return replace(merged, hunks=hunks, changes=tree.changes, conflicts=conflicts)


def _merged_over(marked: Entry | None, resolved: Entry | None, now: Entry | None) -> Entry | None:
    """The user's edit to a file whose other parts have changed since."""
    if not (marked and resolved and now) or not all(map(is_text, (marked, resolved, now))):
        return None
    data = git_merge(marked.data, resolved.data, now.data)
    if data is None:
        return None
    return Entry(data, now.mode)
