"""Writes a set of changes all or nothing. A journal lets the next run undo a write that was cut short."""

import errno
import os
import re
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from patchkit.errors import UsageError
from patchkit.support.files import copy_owner, path_fault
from patchkit.support.records import read_record, write_record
from patchkit.support.trees import (
    EXECUTABLE,
    SYMLINK,
    Changes,
    Entry,
    create_entry,
    folders_of,
    parents,
    read_entry,
    remove_empty_folders,
    remove_empty_parents,
)

JOURNAL = ".patchkit-journal"
# Besides `plan`, the journal holds new-N until the Nth file is in place, and old-N once that file is replaced.
_OWN_FILE = re.compile(r"(new|old)-\d+|\.plan\.\d+\.tmp")


@dataclass(frozen=True)
class _Plan:
    format: Literal[1]
    files: list[tuple[str, str | None]]
    """Each path, with the id of its new content; None where it is removed."""
    new_folders: list[str] = field(default_factory=list)


def commit(root: Path, changes: Changes) -> None:
    """All new content is staged first, so a full disk strikes before the tree is touched."""
    if not changes:
        return
    journal = root / JOURNAL
    # Removals go first: a file may be making way for a folder of its name.
    ordered = sorted(changes.items(), key=lambda change: (change[1] is not None, change[0]))
    for path, _ in ordered:
        if path_fault(path) or path.partition("/")[0] == JOURNAL:
            raise UsageError(f"'{path}' may not be written", "Name a file inside the tree.")
    journal.mkdir()
    try:
        for number, (path, entry) in enumerate(ordered):
            if entry:
                _stage(journal / f"new-{number}", entry, root / path)
        files = [(path, entry.id if entry else None) for path, entry in ordered]
        folders = [folder for folder in folders_of(changes) if not os.path.lexists(root / folder)]
        write_record(journal / "plan", _Plan(1, files, sorted(folders)))
        for number, (path, entry) in enumerate(ordered):
            _swap(root, path, journal / f"new-{number}" if entry else None, journal / f"old-{number}")
        (journal / "plan").unlink()
    finally:
        recover(root)


def _stage(staged: Path, entry: Entry, current: Path) -> None:
    create_entry(staged, entry)
    copy_owner(current, staged)
    if entry.mode == SYMLINK or current.is_symlink() or not current.is_file():
        return
    permissions = stat.S_IMODE(current.stat().st_mode)
    is_executable = bool(permissions & stat.S_IXUSR)
    if entry.mode == EXECUTABLE and not is_executable:
        permissions |= (permissions & 0o444) >> 2  # whoever may read it may run it
    elif entry.mode != EXECUTABLE and is_executable:
        permissions &= ~0o111
    staged.chmod(permissions)


def _is_behind_link(root: Path, path: str) -> bool:
    return any((root / parent).is_symlink() for parent in parents(path))


def _swap(root: Path, path: str, staged: Path | None, backup: Path) -> None:
    target = root / path
    if _is_behind_link(root, path):
        raise UsageError(f"'{path}' lies behind a symbolic link", "Name the file's real path.")
    if target.is_dir() and not target.is_symlink():
        target.rmdir()
    elif os.path.lexists(target) and not (staged and _linked(target, backup)):
        _move(target, backup)
    if staged:
        target.parent.mkdir(parents=True, exist_ok=True)
        _move(staged, target)
    else:
        remove_empty_parents(root, path)


def _linked(target: Path, backup: Path) -> bool:
    """With a hard link as its backup, a file is replaced in one step, and is never missing."""
    try:
        os.link(target, backup, follow_symlinks=False)
    except (OSError, NotImplementedError):
        return False
    return True


def _move(source: Path, destination: Path) -> None:
    try:
        source.replace(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # A folder of the tree is another mount.
        copy = destination.with_name(f".{destination.name}.patchkit")
        try:
            shutil.copy2(source, copy, follow_symlinks=False)
            copy_owner(source, copy)
            copy.replace(destination)
        finally:
            copy.unlink(missing_ok=True)
        source.unlink()


def recover(root: Path) -> bool:
    """Put back the files of a write that did not finish. Returns whether there was one."""
    journal = root / JOURNAL
    if journal.is_symlink() or journal.is_file():
        raise UsageError(f"{journal} is not a patchkit journal", "Move it away.")
    if not journal.exists():
        return False
    hint = "Upgrade patchkit, or delete that folder. Its old-* files are what an interrupted write replaced."
    # Without a plan, the write had not begun or had finished.
    plan = read_record(journal / "plan", _Plan, hint) or _Plan(1, [])
    for path in [*dict(plan.files), *plan.new_folders]:
        if path_fault(path):
            raise UsageError(f"{journal} names '{path}', which is outside the tree", "Delete that folder.")
    for number, (path, new_id) in reversed(list(enumerate(plan.files))):
        if not _is_behind_link(root, path):
            _undo(root, path, new_id, number)
    for folder in plan.new_folders:
        if not _is_behind_link(root, folder):
            remove_empty_folders(root / folder)
    (journal / "plan").unlink(missing_ok=True)
    for child in journal.iterdir():
        if not _OWN_FILE.fullmatch(child.name):
            raise UsageError(f"{child} was not written by patchkit", "Move it away.")
        child.unlink()
    journal.rmdir()
    return bool(plan.files)


def _undo(root: Path, path: str, new_id: str | None, number: int) -> None:
    backup = root / JOURNAL / f"old-{number}"
    current = read_entry(root / path)
    if os.path.lexists(backup):
        if current and current.id != new_id and current != read_entry(backup):
            raise UsageError(
                f"{root / path} was edited after a write to it was interrupted",
                f"Its content before that write is {backup}. Move your version away, then run this again.",
            )
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        remove_empty_folders(root / path)  # the file may have made way for a folder
        _move(backup, root / path)
        return
    # With no backup, the file is new, or an earlier recovery has already put it back.
    was_placed = not os.path.lexists(root / JOURNAL / f"new-{number}")
    if was_placed and current and current.id == new_id:
        (root / path).unlink()
