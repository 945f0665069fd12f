"""Source trees, as the stages read them: on disk, or with edits held in memory."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from patchkit.support.files import decode, encode, is_git_folder, split_lines

REGULAR, EXECUTABLE, SYMLINK = 0o100644, 0o100755, 0o120000
_BINARY_PROBE = 8000  # git looks this far for a NUL


def blob_id(data: bytes, algorithm: str = "sha1") -> str:
    """git's name for this content."""
    hasher = hashlib.new(algorithm, b"blob %d\0" % len(data), usedforsecurity=False)
    hasher.update(data)
    return hasher.hexdigest()


@dataclass(frozen=True)
class Entry:
    """A file's content, or a link's target, with its mode as git records it."""

    data: bytes
    mode: int = REGULAR

    @cached_property
    def id(self) -> str:
        return blob_id(self.data)

    @property
    def text(self) -> str:
        return decode(self.data)

    @cached_property
    def lines(self) -> list[str]:
        """Shared by all who ask: copy it before changing it."""
        return split_lines(self.text)

    @cached_property
    def is_binary(self) -> bool:
        return b"\0" in self.data[:_BINARY_PROBE]

    def with_text(self, text: str) -> "Entry":
        return Entry(encode(text), self.mode)

    def with_lines(self, lines: list[str]) -> "Entry":
        """The versions of a file then share their lines, which saves splitting, hashing and memory."""
        entry = self.with_text("".join(lines))
        if entry.data.count(b"\n") == len(lines):
            vars(entry)["lines"] = lines  # where cached_property looks
        return entry


Changes = dict[str, Entry | None]
"""New content by path; None removes the file."""


class Tree(Protocol):
    def get(self, path: str) -> Entry | None:
        """The file or link at `path`. Links are never followed."""

    def paths(self, under: str = "") -> list[str]:
        """Every file below the folder `under`, sorted."""


def parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts))]


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of `paths`, at any depth."""
    return {parent for path in paths for parent in parents(path)}


def is_under(path: str, folder: str) -> bool:
    return not folder or path.startswith(folder + "/")


def read_entry(path: Path) -> Entry | None:
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Entry(os.fsencode(os.readlink(path)), SYMLINK)
    if stat.S_ISREG(mode):
        return Entry(path.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)
    return None


def create_entry(path: Path, entry: Entry) -> None:
    """Create `path`, which must not exist: so it is never written through a link."""
    if entry.mode == SYMLINK:
        os.symlink(os.fsdecode(entry.data), path)
        return
    permissions = 0o777 if entry.mode == EXECUTABLE else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, permissions)) as stream:
        stream.write(entry.data)


def remove_empty_parents(root: Path, path: str) -> None:
    for parent in reversed(parents(path)):
        try:
            (root / parent).rmdir()
        except FileNotFoundError:
            continue
        except OSError:
            return


def remove_empty_folders(top: Path) -> None:
    """Remove `top` if it is a folder with no file at any depth."""
    if top.is_symlink():
        return
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


class Folder:
    """A tree on disk. Each file is read once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._read: Changes = {}

    def get(self, path: str) -> Entry | None:
        if path not in self._read:
            self._read[path] = None
            # A path behind a link names nothing, so no link leads out of the tree.
            if not any(self.get(parent) for parent in parents(path)):
                self._read[path] = read_entry(self.root / path)
        return self._read[path]

    def paths(self, under: str = "") -> list[str]:
        return self.walk(under)[0]

    def walk(self, under: str = "") -> tuple[list[str], list[str]]:
        """The files below `under`, and apart from them each `.git`, which is not entered."""
        files = []
        repositories = []
        pending = [under]
        while pending:
            folder = pending.pop()
            try:
                children = list(os.scandir(self.root / folder))
            except (FileNotFoundError, NotADirectoryError):
                continue
            for child in children:
                path = f"{folder}/{child.name}" if folder else child.name
                if is_git_folder(child.name):
                    repositories.append(path)
                elif child.is_dir(follow_symlinks=False):
                    pending.append(path)
                else:
                    files.append(path)
        return sorted(files), sorted(repositories)


class Overlay:
    """A tree with changes laid over it."""

    def __init__(self, base: Tree, changes: Changes | None = None) -> None:
        self.base = base
        self.changes: Changes = dict(changes or {})

    def get(self, path: str) -> Entry | None:
        if path in self.changes:
            return self.changes[path]
        return self.base.get(path)

    def paths(self, under: str = "") -> list[str]:
        kept = [path for path in self.base.paths(under) if path not in self.changes]
        return sorted(kept + [path for path, new in self.changes.items() if new and is_under(path, under)])

    def differences(self, other: Tree | None = None) -> Changes:
        """The changes that really differ from `other`, by default from the base."""
        other = other or self.base
        return {path: new for path, new in self.changes.items() if new != other.get(path)}
