"""File contents kept by their ids, so that a record need only name them."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from patchkit.errors import UsageError
from patchkit.merge.merged import Conflict, Merged, MergedHunk
from patchkit.source.snapshot import Stamp
from patchkit.support.files import shown, write_atomically
from patchkit.support.trees import Changes, Entry

StoredChanges = dict[str, Stamp | None]


class StoredConflict(NamedTuple):
    base: Stamp | None
    ours: Stamp | None
    theirs: Stamp | None
    fingerprint: str


@dataclass(frozen=True)
class StoredMerge:
    hunks: list[MergedHunk]
    changes: StoredChanges
    conflicts: dict[str, StoredConflict]
    beyond_git: list[str]


@dataclass(frozen=True)
class Blobs:
    folder: Path
    hint: str
    """What to do if one is damaged."""

    def store(self, changes: Changes) -> StoredChanges:
        return {path: self._write(entry) for path, entry in changes.items()}

    def load(self, stored: StoredChanges) -> Changes:
        return {path: self._read(stamp) for path, stamp in stored.items()}

    def store_merge(self, merged: Merged) -> StoredMerge:
        conflicts = {
            path: StoredConflict(self._write(one.base), self._write(one.ours), self._write(one.theirs), one.fingerprint)
            for path, one in merged.conflicts.items()
        }
        return StoredMerge(merged.hunks, self.store(merged.changes), conflicts, merged.beyond_git)

    def load_merge(self, stored: StoredMerge) -> Merged:
        conflicts = {
            path: Conflict(self._read(one.base), self._read(one.ours), self._read(one.theirs), one.fingerprint)
            for path, one in stored.conflicts.items()
        }
        return Merged(stored.hunks, self.load(stored.changes), conflicts, stored.beyond_git)

    def _write(self, entry: Entry | None) -> Stamp | None:
        if entry is None:
            return None
        if not (self.folder / entry.id).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / entry.id, entry.data)
        return Stamp.of(entry)

    def _read(self, stamp: Stamp | None) -> Entry | None:
        if stamp is None:
            return None
        path = self.folder / stamp.id
        if path.is_file():
            entry = Entry(path.read_bytes(), stamp.mode)
            if entry.id == stamp.id:
                return entry
        raise UsageError(f"{shown(path)} is missing or damaged", self.hint)
