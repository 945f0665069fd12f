"""A pristine source in the cache: its files, and a manifest of their modes and ids."""

import hashlib
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from patchkit.errors import SourceError, UsageError, suggest
from patchkit.events import Recorder
from patchkit.support import limits
from patchkit.support.cache import cache_root, ensure_entry
from patchkit.support.files import is_git_folder, normal_path, path_fault
from patchkit.support.records import read_cached, write_record
from patchkit.support.trees import (
    EXECUTABLE,
    SYMLINK,
    Changes,
    Entry,
    create_entry,
    folders_of,
    is_under,
    parents,
    read_entry,
)

# Linux's PATH_MAX. No link can have a longer target.
_LONGEST_LINK = 4096
# A mistyped `subdir` is compared with the folders down to this depth.
_SUGGESTED_DEPTH = 3
_SUBMODULE_HINT = "Check its address and the network; or leave it out with `source.submodules`."

Item = TypeVar("Item")


class Stamp(NamedTuple):
    mode: int
    id: str

    @classmethod
    def of(cls, entry: Entry) -> "Stamp":
        return cls(entry.mode, entry.id)


@dataclass(frozen=True)
class _Manifest:
    files: dict[str, Stamp]


def require_room(paths: Collection[str]) -> None:
    """What `files` lays in may replace a file. It may not replace a folder, or lie behind a file or a link."""
    if clashes := folders_of(paths).intersection(paths):
        raise UsageError(
            f"`files` would make '{min(clashes)}' both a folder and a file or link",
            "Give another `to`. For a single file it is the file's own path, with its name.",
        )


def _copy(stream: IO[bytes], size: int, destination: Path, mode: int) -> str:
    """Creates a file of the next `size` bytes, a piece at a time. Returns git's id for them."""
    hasher = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    permissions = 0o777 if mode == EXECUTABLE else 0o666
    with open(destination, "xb", opener=lambda name, flags: os.open(name, flags, permissions)) as output:
        while size:
            piece = stream.read(min(size, limits.MIB))
            if not piece:
                raise EOFError(f"{destination.name} ends early")
            hasher.update(piece)
            output.write(piece)
            size -= len(piece)
    return hasher.hexdigest()


class SnapshotWriter:
    """Takes files from an untrusted source, and keeps them inside one folder."""

    def __init__(self, root: Path, origin: str) -> None:
        self.root = root
        self.origin = origin
        self.manifest: dict[str, Stamp] = {}
        self._size = 0
        self._folders: set[str] = set()

    def refuse(self, problem: str) -> SourceError:
        return SourceError(
            f"{self.origin} cannot be unpacked safely: {problem}",
            "Get the source from another place, or ask its author.",
        )

    def add_file(self, name: str, stream: IO[bytes], size: int, mode: int) -> None:
        """Raises EOFError where `stream` has fewer than `size` bytes."""
        self._reserve(size)
        if path := self._make_room(name):
            self.manifest[path] = Stamp(mode, _copy(stream, size, self.root / path, mode))

    def read_link(self, name: str, stream: IO[bytes], size: int) -> bytes:
        if size > _LONGEST_LINK:
            raise self.refuse(f"the link '{name}' has no usable target")
        return stream.read(size)

    def add_link(self, name: str, target: bytes) -> None:
        if not target or b"\0" in target or len(target) >= _LONGEST_LINK:
            raise self.refuse(f"the link '{name}' has no usable target")
        self._reserve(len(target))
        if path := self._make_room(name):
            entry = Entry(target, SYMLINK)
            create_entry(self.root / path, entry)
            self.manifest[path] = Stamp(SYMLINK, entry.id)

    def _reserve(self, size: int) -> None:
        self._size += size
        if self._size > limits.UNPACKED_BYTES:
            raise self.refuse(f"it holds more than the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB")
        if len(self.manifest) >= limits.UNPACKED_FILES:
            raise self.refuse(f"it holds more than the limit of {limits.UNPACKED_FILES} files")

    def _make_room(self, name: str) -> str | None:
        """The path at which `name` can be created; None for what is left out."""
        if fault := path_fault(name, allow_git=True):
            raise self.refuse(f"'{name}' {fault}")
        path = normal_path(name)
        if is_inside_git(path):
            return None
        for parent in parents(path):
            if parent in self._folders:
                continue
            if (self.root / parent).is_symlink() or parent in self.manifest:
                raise self.refuse(f"'{name}' lies behind the link or file '{parent}'")
            (self.root / parent).mkdir(exist_ok=True)
            self._folders.add(parent)
        if path in self._folders:
            raise self.refuse(f"'{name}' is both a file and a folder")
        (self.root / path).unlink(missing_ok=True)  # as in tar, the last member of a name wins
        return path


def is_inside_git(path: str) -> bool:
    """A `.git` in a source could hold hooks and settings, so it is no part of a snapshot."""
    return any(map(is_git_folder, path.split("/")))


@dataclass
class Snapshot:
    """Reads as a tree. Each file is checked against the manifest, so a damaged cache cannot pass unseen."""

    entry: Path
    manifest: dict[str, Stamp]
    prefix: str = ""
    missing: Mapping[str, str] = field(default_factory=dict)
    """The submodules that could not be fetched, each with the reason. To look inside one is an error."""
    laid_in: Mapping[str, Entry] = field(default_factory=dict)
    """Files of the manifest that are not the source's own, and are held in memory."""
    _read: Changes = field(default_factory=dict)

    def get(self, path: str) -> Entry | None:
        if path not in self.manifest:
            self._require_fetched(path)
            return None
        if path not in self._read:
            self._read[path] = self.read(path)
        return self._read[path]

    def paths(self, under: str = "") -> list[str]:
        self._require_fetched(f"{under}/")
        return [path for path in self.manifest if is_under(path, under)]

    def read(self, path: str) -> Entry:
        """Like `get`, without keeping the content in memory."""
        if path in self.laid_in:
            return self.laid_in[path]
        stamp = self.manifest[path]
        found = read_entry(self._file(path))
        if found is None or found.id != stamp.id:
            raise _damaged(self.entry)
        if found.mode != stamp.mode:
            return Entry(found.data, stamp.mode)  # not every file system keeps the executable bit
        return found

    def copy(self, path: str, destination: Path) -> None:
        """Create `destination`, which must not exist, without holding a large file in memory."""
        stamp = self.manifest[path]
        file = self._file(path)
        if stamp.mode == SYMLINK or path in self.laid_in:
            create_entry(destination, self.read(path))
            return
        if not file.is_file():
            raise _damaged(self.entry)
        with file.open("rb") as stream:
            found = _copy(stream, file.stat().st_size, destination, stamp.mode)
        if found != stamp.id:
            destination.unlink()
            raise _damaged(self.entry)

    def below(self, folder: str) -> "Snapshot":
        if not folder:
            return self
        self._require_fetched(f"{folder}/")
        manifest = _below(self.manifest, folder)
        missing = _below(self.missing, folder)
        if not manifest and not missing:
            folders = sorted({parent for path in self.manifest for parent in parents(path)[:_SUGGESTED_DEPTH]})
            raise SourceError(f"the source has no folder '{folder}'", f"Correct `subdir`. {suggest(folder, folders)}")
        return Snapshot(self.entry, manifest, f"{self.prefix}{folder}/", missing, _below(self.laid_in, folder))

    def with_files(self, files: Mapping[str, Entry]) -> "Snapshot":
        """The same source with `files` added, or put in the place of its own."""
        stamps = self.manifest | {path: Stamp.of(entry) for path, entry in files.items()}
        require_room(stamps)
        return Snapshot(self.entry, dict(sorted(stamps.items())), self.prefix, self.missing, {**self.laid_in, **files})

    def require_whole(self, purpose: str) -> None:
        """`purpose` is what cannot do without any part of the source, such as "a package"."""
        if self.missing:
            raise self._unfetched(min(self.missing), f"{purpose} needs")

    def _require_fetched(self, path: str) -> None:
        for submodule in self.missing:
            if is_under(path, submodule):
                raise self._unfetched(submodule, f"{path.rstrip('/')} needs")

    def _unfetched(self, submodule: str, subject: str) -> SourceError:
        message = f"{subject} the submodule {self.prefix}{submodule}, which could not be fetched"
        return SourceError(message, _SUBMODULE_HINT, self.missing[submodule])

    def _file(self, path: str) -> Path:
        return self.entry / "tree" / self.prefix / path


def _below(by_path: Mapping[str, Item], folder: str) -> dict[str, Item]:
    """What lies in `folder`, by its path from there."""
    return {path[len(folder) + 1 :]: item for path, item in by_path.items() if is_under(path, folder)}


def _damaged(entry: Path) -> SourceError:
    return SourceError("the cached copy of the source is damaged", f"Delete {entry}, then run it again.")


def _entry(key: str) -> Path:
    return cache_root() / "sources" / key


def has_snapshot(key: str) -> bool:
    return _entry(key).is_dir()


def open_snapshot(key: str) -> Snapshot:
    manifest = read_cached(_entry(key) / "manifest.json", _Manifest)
    if manifest is None:
        raise _damaged(_entry(key))
    return Snapshot(_entry(key), manifest.files)


def make_snapshot(key: str, origin: str, fill: Callable[[SnapshotWriter], None], recorder: Recorder) -> None:
    """Unless the cache has it. It appears whole or not at all."""

    def write(folder: Path) -> None:
        (folder / "tree").mkdir()
        writer = SnapshotWriter(folder / "tree", origin)
        fill(writer)
        write_record(folder / "manifest.json", _Manifest(dict(sorted(writer.manifest.items()))))

    ensure_entry(_entry(key), write, recorder)
