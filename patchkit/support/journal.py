"""Writes a set of changes all or nothing. A journal lets the next run undo a write that was cut short."""

import errno
import os
import shutil
import stat
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.support.files import path_fault, read_json, write_json
from patchkit.support.trees import (
    EXECUTABLE,
    SYMLINK,
    Changes,
    Entry,
    create_entry,
    parents,
    read_entry,
    remove_empty_parents,
)

JOURNAL = ".patchkit-journal"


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
        write_json(journal / "plan", {"format": 1, "files": [[path, entry and entry.id] for path, entry in ordered]})
        for number, (path, entry) in enumerate(ordered):
            _swap(root, path, journal / f"new-{number}" if entry else None, journal / f"old-{number}")
        (journal / "plan").unlink()
    finally:
        recover(root)


def _stage(staged: Path, entry: Entry, current: Path) -> None:
    create_entry(staged, entry)
    if entry.mode != SYMLINK and not current.is_symlink() and current.is_file():
        permissions = stat.S_IMODE(current.stat().st_mode)
        if bool(permissions & stat.S_IXUSR) != (entry.mode == EXECUTABLE):
            permissions = permissions | (permissions & 0o444) >> 2 if entry.mode == EXECUTABLE else permissions & ~0o111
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
            copy.replace(destination)
        finally:
            copy.unlink(missing_ok=True)
        source.unlink()


def _planned_files(journal: Path) -> list[list[str]]:
    """Without a plan, the write had not begun or had finished."""
    if not (journal / "plan").exists():
        return []
    match read_json(journal / "plan"):
        case {"format": 1, "files": list(files)} if all(
            isinstance(file, list) and len(file) == 2 and isinstance(file[0], str) for file in files
        ):
            return files
    raise UsageError(
        f"{journal} is damaged, or from a newer patchkit",
        "Upgrade patchkit, or delete that folder. Its old-* files are what an interrupted write replaced.",
    )


def recover(root: Path) -> bool:
    """Put back the files of a write that did not finish. Returns whether there was one."""
    journal = root / JOURNAL
    if journal.is_symlink() or journal.is_file():
        raise UsageError(f"{journal} is not a journal of patchkit's", "Move it away.")
    if not journal.exists():
        return False
    files = _planned_files(journal)
    for number, (path, new_id) in reversed(list(enumerate(files))):
        if path_fault(path):
            raise UsageError(f"{journal} names '{path}', which is outside the tree", "Delete that folder.")
        backup = journal / f"old-{number}"
        has_backup = os.path.lexists(backup)
        was_placed = new_id and not os.path.lexists(journal / f"new-{number}")
        if _is_behind_link(root, path) or not (has_backup or was_placed):
            continue
        current = read_entry(root / path)
        if current and current.id != new_id and current != read_entry(backup):
            if not has_backup:
                continue  # put back by an earlier recovery
            raise UsageError(
                f"{root / path} was edited after a write to it was interrupted",
                f"Its content before that write is {backup}. Move your version away, then run this again.",
            )
        if has_backup:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            _move(backup, root / path)
        elif current:
            (root / path).unlink()
            remove_empty_parents(root, path)
    (journal / "plan").unlink(missing_ok=True)
    shutil.rmtree(journal)
    return bool(files)
