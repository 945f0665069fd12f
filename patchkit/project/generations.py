"""Builds that have passed. Each is a copy of a build's `bin`, made beside the one in use, and one rename switches.

kept/<build>/<number>/bin    never changed, but for a tool that `run` adds
in-use/<build>               a link to one of them
"""

import filecmp
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from patchkit.project.state import BuildRecord
from patchkit.project.workdir import WorkDir
from patchkit.recipe.wrapper import LARGEST_FILE
from patchkit.support.records import read_record, write_record
from patchkit.support.trees import Folder

KEPT = "kept"
IN_USE = "in-use"
_RECORD = "patchkit-build.json"
_PARTIAL = "partial"
"""A folder that is being filled or emptied. A kill leaves it behind, and the next run removes it."""


@dataclass(frozen=True)
class Provenance:
    """What a generation was made from, and how it was judged."""

    build: BuildRecord
    verdict: str
    pin: str = ""
    patches: tuple[str, ...] = ()
    recipe: str = ""
    """A digest of the recipe and its patches. Empty for a build of an earlier release."""
    date: float = 0


@dataclass(frozen=True)
class _Record:
    format: Literal[1]
    provenance: Provenance
    files: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The size and time of each copy, by which a person's files are told from them."""
    previous: str = ""
    """The generation that was in use before this one."""
    chosen_at: float = 0


@dataclass(frozen=True)
class Generation:
    folder: Path
    record: _Record

    @property
    def name(self) -> str:
        """That of its build folder."""
        return self.folder.parent.name

    @property
    def provenance(self) -> Provenance:
        return self.record.provenance

    @property
    def binaries(self) -> Path:
        return self.folder / "bin"

    @property
    def previous(self) -> "Generation | None":
        if not self.record.previous:
            return None
        return _read(self.folder.with_name(self.record.previous))

    def is_within(self, binaries: Path) -> bool:
        """Whether that folder has each of its files, unchanged."""
        return all(_is_same(binaries / path, self.binaries / path) for path in self.record.files)

    def is_copy_of(self, binaries: Path) -> bool:
        return set(_paths(binaries)) == set(self.record.files) and self.is_within(binaries)


def in_use(work_root: Path, name: str) -> Generation | None:
    link = work_root / IN_USE / name
    if not link.is_symlink():
        return None
    return _read(link.resolve())


def all_in_use(work_root: Path) -> list[Generation]:
    """The one that was chosen last comes last."""
    found = [in_use(work_root, link.name) for link in (work_root / IN_USE).glob("*")]
    return sorted(filter(None, found), key=lambda generation: generation.record.chosen_at)


def put_into_use(work: WorkDir, name: str, binaries: Path, provenance: Provenance) -> Generation:
    """Binaries that are in use already only get the new provenance, so that the previous build is not pushed out."""
    current = in_use(work.root, name)
    if current and current.is_copy_of(binaries):
        return _choose(work, current.folder, replace(current.record, provenance=provenance))
    shelf = work.root / KEPT / name
    partial = shelf / _PARTIAL
    shutil.rmtree(partial, ignore_errors=True)
    try:
        record = _Record(1, provenance, _copy_missing(binaries, partial), current.folder.name if current else "")
        write_record(partial / _RECORD, record)
        number = max((int(folder.name) for folder in _numbered(shelf)), default=0) + 1
        folder = partial.rename(shelf / str(number))
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    generation = _choose(work, folder, record)
    for old in _numbered(shelf):
        if old.name not in (folder.name, record.previous) and not _is_running(old):
            _remove(work, old)
    return generation


def switch_back(work: WorkDir, current: Generation, previous: Generation) -> Generation:
    return _choose(work, previous.folder, replace(previous.record, previous=current.folder.name))


def add_new_files(generation: Generation, binaries: Path) -> None:
    files = generation.record.files | _copy_missing(binaries, generation.folder)
    write_record(generation.folder / _RECORD, replace(generation.record, files=files))


def remove_all(work: WorkDir) -> None:
    for link in (work.root / IN_USE).glob("*"):
        if link.is_symlink():
            link.unlink()
    for shelf in (work.root / KEPT).glob("*/"):
        shutil.rmtree(shelf / _PARTIAL, ignore_errors=True)
        for folder in _numbered(shelf):
            _remove(work, folder)
    for folder in [*(work.root / KEPT).glob("*/"), work.root / KEPT, work.root / IN_USE]:
        with suppress(OSError):  # what a person has put there stays
            folder.rmdir()


def _read(folder: Path) -> Generation | None:
    record = read_record(folder / _RECORD, _Record, f"Upgrade patchkit, or delete {folder} and build again.")
    return Generation(folder, record) if record else None


def _numbered(shelf: Path) -> list[Path]:
    return [folder for folder in shelf.glob("*") if folder.name.isdecimal()]


def _choose(work: WorkDir, folder: Path, record: _Record) -> Generation:
    record = replace(record, chosen_at=time.time())
    write_record(folder / _RECORD, record)
    link = work.root / IN_USE / folder.parent.name
    link.parent.mkdir(exist_ok=True)
    incoming = folder.with_name("link")
    incoming.unlink(missing_ok=True)
    incoming.symlink_to(os.path.relpath(folder, link.parent))
    incoming.replace(link)
    return Generation(folder, record)


def _paths(folder: Path) -> list[str]:
    """A model that someone keeps beside the programs is no part of the build."""
    paths, _ = Folder(folder).walk()
    return [path for path in paths if not _is_data(folder / path)]


def _is_data(path: Path) -> bool:
    is_code = ".so" in path.suffixes or os.access(path, os.X_OK)
    return path.suffix == ".gguf" or (path.lstat().st_size > LARGEST_FILE and not is_code)


def _is_same(original: Path, copy: Path) -> bool:
    if original.is_symlink() or copy.is_symlink():
        return original.is_symlink() and copy.is_symlink() and os.readlink(original) == os.readlink(copy)
    return original.exists() and copy.exists() and filecmp.cmp(original, copy)


def _copy_missing(binaries: Path, folder: Path) -> dict[str, tuple[int, int]]:
    """Copies and not hard links, since a build's step may write into a file that it made before."""
    copied = {}
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    incoming = folder / _PARTIAL
    # A program appears only once the libraries that it needs are there.
    for path in sorted(_paths(binaries), key=lambda path: ".so" not in path):
        copy = folder / "bin" / path
        if not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            incoming.unlink(missing_ok=True)
            shutil.copy2(binaries / path, incoming, follow_symlinks=False)
            incoming.replace(copy)
            copied[path] = _signature(copy)
    return copied


def _signature(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_size, status.st_mtime_ns


def _is_running(folder: Path) -> bool:
    """A server may start more programs from its own folder, long after it was started."""
    for program in Path("/proc").glob("[0-9]*/exe"):
        with suppress(OSError):
            if Path(os.readlink(program)).is_relative_to(folder):
                return True
    return False


def _remove(work: WorkDir, folder: Path) -> None:
    generation = _read(folder)
    own = generation.record.files if generation else {}
    files, repositories = Folder(folder / "bin").walk()
    foreign = [path for path in files if own.get(path) != _signature(folder / "bin" / path)]
    work.set_aside([*foreign, *repositories], folder / "bin")
    shutil.rmtree(folder.rename(folder.with_name(_PARTIAL)))
