"""The folder that `export` writes. Its series file records each patch's id, so that an edit is never overwritten."""

import re
from collections.abc import Mapping
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.patching.series import SERIES_FILE
from patchkit.project.session import Session
from patchkit.support import journal
from patchkit.support.files import encode
from patchkit.support.locks import folder_lock
from patchkit.support.trees import Changes, Entry, Folder, Overlay
from patchkit.support.wording import listed

_HEADER = "# Written by `patchkit export`, which replaces the files listed here."
_RECORD = re.compile(r"# id (?P<id>[0-9a-f]{40}) (?P<name>.+)")
_ELSEWHERE = "Give a new or empty folder with -o."


def write_export(folder: Path, texts: Mapping[str, str], session: Session) -> list[Path]:
    """Replaces an earlier export, all or nothing. Returns the files of the new one."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", _ELSEWHERE)
    if any(patch.path.resolve().is_relative_to(folder.resolve()) for patch in session.patches):
        raise UsageError(f"{folder} holds patches of the recipe itself", _ELSEWHERE)
    files = {name: Entry(encode(text)) for name, text in texts.items()}
    files[SERIES_FILE] = _series({name: entry.id for name, entry in files.items()})

    folder.mkdir(parents=True, exist_ok=True)
    with folder_lock(folder, session.recorder):
        journal.recover(folder)
        changes: Changes = dict.fromkeys(_replaceable(Folder(folder), files, session))
        changes.update(files)
        journal.commit(folder, Overlay(Folder(folder), changes).differences())
    return [folder / name for name in files]


def _series(ids: Mapping[str, str]) -> Entry:
    lines = [_HEADER, *ids, *(f"# id {file_id} {name}" for name, file_id in ids.items())]
    return Entry(encode("\n".join(lines) + "\n"))


def _replaceable(existing: Folder, files: Mapping[str, Entry], session: Session) -> list[str]:
    """The files of the earlier export. Raises where the folder has others that could pass for part of it."""
    series = existing.get(SERIES_FILE) or Entry(b"")
    lines = series.text.splitlines()
    ours = [SERIES_FILE, *lines] if lines[:1] == [_HEADER] else []
    present = [path for path in existing.paths() if path == SERIES_FILE or path.endswith((".patch", ".diff"))]
    foreign = [path for path in present if path not in ours]
    foreign += [name for name in files if (existing.root / name).is_dir()]
    if foreign:
        raise UsageError(f"{existing.root} holds {foreign[0]}, which no export wrote", _ELSEWHERE)

    ids = {record["name"]: record["id"] for record in map(_RECORD.fullmatch, lines) if record}
    written = ids | {SERIES_FILE: _series(ids).id}
    unknown = []
    for path in present:
        entry = existing.get(path)
        if entry and entry.id != written.get(path) and entry != files.get(path):
            unknown.append(path)
    if unknown and ids:
        raise UsageError(
            f"{existing.root}: {listed(unknown)} was edited since the export, and would be lost",
            "Make the edit in the recipe's own patch, and delete the exported one; or give a new folder with -o.",
        )
    if unknown:
        # This series file records no ids, so an edit cannot be told from an older export.
        with session.work_dir(during_bump=True) as work:
            work.set_aside(unknown, origin=existing.root.resolve())
    return present
