"""A pristine source in the cache: its files, and a manifest of their modes and ids."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from patchkit.errors import SourceError, suggest
from patchkit.events import Recorder
from patchkit.support import limits
from patchkit.support.cache import cache_root, ensure_entry
from patchkit.support.files import is_git_folder, normal_path, path_fault, read_json, write_json
from patchkit.support.trees import Changes, Entry, create_entry, is_under, parents, read_entry


class Stamp(NamedTuple):
    mode: int
    id: str


class SnapshotWriter:
    """Takes files from an untrusted source, and keeps them inside one folder."""

    def __init__(self, root: Path, origin: str) -> None:
        self.root, self.origin = root, origin
        self.manifest: dict[str, Stamp] = {}
        self._size = 0
        self._folders: set[str] = set()

    def refuse(self, problem: str) -> SourceError:
        return SourceError(f"{self.origin} cannot be unpacked safely: {problem}", "Check where it came from.")

    def reserve(self, size: int) -> None:
        self._size += size
        if self._size > limits.UNPACKED_BYTES:
            raise self.refuse(f"it holds more than the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB")
        if len(self.manifest) >= limits.UNPACKED_FILES:
            raise self.refuse(f"it holds more than the limit of {limits.UNPACKED_FILES} files")

    def add(self, name: str, entry: Entry) -> None:
        if fault := path_fault(name, allow_git=True):
            raise self.refuse(f"'{name}' {fault}")
        path = normal_path(name)
        if any(map(is_git_folder, path.split("/"))):
            return
        for parent in parents(path):
            if parent not in self._folders:
                if (self.root / parent).is_symlink() or parent in self.manifest:
                    raise self.refuse(f"'{name}' lies behind the link or file '{parent}'")
                (self.root / parent).mkdir(exist_ok=True)
                self._folders.add(parent)
        if path in self._folders:
            raise self.refuse(f"'{name}' is both a file and a folder")
        (self.root / path).unlink(missing_ok=True)
        create_entry(self.root / path, entry)
        self.manifest[path] = Stamp(entry.mode, entry.id)


@dataclass
class Snapshot:
    """Reads as a tree. Each file is checked against the manifest, so a damaged cache cannot pass unseen."""

    entry: Path
    manifest: dict[str, Stamp]
    prefix: str = ""
    _read: Changes = field(default_factory=dict)

    def get(self, path: str) -> Entry | None:
        if path not in self._read:
            self._read[path] = self.read(path) if path in self.manifest else None
        return self._read[path]

    def read(self, path: str) -> Entry:
        """Like `get`, without keeping the content in memory."""
        found = read_entry(self.entry / "tree" / self.prefix / path)
        if found is None or found.id != self.manifest[path].id:
            raise _damaged(self.entry)
        return found if found.mode == self.manifest[path].mode else Entry(found.data, self.manifest[path].mode)

    def paths(self, under: str = "") -> list[str]:
        return [path for path in self.manifest if is_under(path, under)]

    def below(self, folder: str) -> "Snapshot":
        if not folder:
            return self
        manifest = {path[len(folder) + 1 :]: self.manifest[path] for path in self.paths(folder)}
        if not manifest:
            folders = sorted({parent for path in self.manifest for parent in parents(path)[:3]})
            raise SourceError(f"the source has no folder '{folder}'", f"Correct `subdir`. {suggest(folder, folders)}")
        return Snapshot(self.entry, manifest, f"{self.prefix}{folder}/")


def _damaged(entry: Path) -> SourceError:
    return SourceError("the cached copy of the source is damaged", f"Delete {entry}, then run it again.")


def snapshot_path(key: str) -> Path:
    return cache_root() / "sources" / key


def ensure_snapshot(key: str, origin: str, fill: Callable[[SnapshotWriter], None], recorder: Recorder) -> Snapshot:
    def write(folder: Path) -> None:
        (folder / "tree").mkdir()
        writer = SnapshotWriter(folder / "tree", origin)
        fill(writer)
        write_json(folder / "manifest.json", {"files": dict(sorted(writer.manifest.items()))})

    entry = ensure_entry(snapshot_path(key), write, recorder)
    files = read_json(entry / "manifest.json").get("files")
    if files is None:
        raise _damaged(entry)
    return Snapshot(entry, {path: Stamp(*stamp) for path, stamp in files.items()})
