"""A recipe's work folder, whose `src` is kept equal to the patched source by rewriting only what differs."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.source.snapshot import Snapshot, Stamp
from patchkit.support.files import read_json, shown, write_json
from patchkit.support.locks import folder_lock
from patchkit.support.trees import Changes, Entry, Folder, create_entry, parents, read_entry, remove_empty_parents
from patchkit.support.wording import listed

FORMAT = 1
MARKER = "patchkit-work.json"
_LITTER = re.compile(
    r"(^|/)(__pycache__|\.cache|\.idea|\.vscode|node_modules|\.DS_Store|\.#[^/]*)(/|$)|(~|\.sw[a-p]|\.orig|\.rej|\.o)$"
)


def _times(path: Path) -> list[int]:
    """ctime too: unlike mtime, no tool can set it back."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _stamp(entry: Entry | None) -> Stamp | None:
    return Stamp(entry.mode, entry.id) if entry else None


@dataclass(frozen=True)
class Survey:
    found: dict[str, Stamp | None]
    """What is on disk at each path that patchkit wrote."""
    edited: list[str]
    added: list[str]


class WorkDir:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.src = root / "src"
        self.state: dict[str, Any] = read_json(root / MARKER)
        if self.state.get("format", FORMAT) != FORMAT:
            raise UsageError(f"{shown(root)} was made by a newer patchkit", "Upgrade, or give another --work-dir.")

    def save(self, **values: Any) -> None:
        self.state |= {"format": FORMAT, **values}
        write_json(self.root / MARKER, self.state)

    def survey(self) -> Survey:
        """A file is ours if it has the content that was recorded, or that an interrupted write was to give it."""
        recorded, pending = self.state.get("files", {}), self.state.get("pending", {})
        present = set(Folder(self.src).paths())
        found: dict[str, Stamp | None] = {}
        edited = []
        for path in recorded.keys() | pending.keys():
            mode, blob, *times = recorded.get(path, (0, ""))
            if path not in present:
                found[path] = None
            elif times and times == _times(self.src / path):
                found[path] = Stamp(mode, blob)
            else:
                found[path] = _stamp(read_entry(self.src / path))
            ours = [
                Stamp(mode, blob) if blob else None,
                *(stamp and Stamp(*stamp) for stamp in pending.get(path, [])),
            ]
            if present and found[path] not in ours:
                edited.append(path)
        generated = set(self.state.get("generated", []))
        added = [path for path in present - found.keys() - generated if not _LITTER.search(path)]
        return Survey(found, sorted(edited), sorted(added))

    def edits(self) -> Changes:
        """The user's edits, new files included."""
        survey = self.survey()
        return {path: read_entry(self.src / path) for path in survey.edited + survey.added}

    def sync(self, source: Snapshot, changes: Changes, discard_edits: bool = False) -> tuple[int, list[str]]:
        """Make `src` the source with `changes`. Returns how many files were written, and the user's extra files."""
        wanted: dict[str, Stamp | None] = {
            **source.manifest,
            **{path: _stamp(new) for path, new in changes.items()},
        }
        survey = self.survey()
        needed_folders = {parent for path, stamp in wanted.items() if stamp for parent in parents(path)}
        in_the_way = [
            path
            for path in survey.added
            if wanted.get(path) or path in needed_folders or any(wanted.get(p) for p in parents(path))
        ]
        found = survey.found | {
            path: _stamp(read_entry(self.src / path)) for path in (survey.added if discard_edits else in_the_way)
        }
        at_stake = [path for path in survey.edited + in_the_way if found[path] != wanted.get(path)]
        if at_stake and not discard_edits:
            raise UsageError(
                f"{shown(self.src)} has edits that would be lost: {listed(at_stake)}",
                "Save them with `patchkit refresh RECIPE --new NAME`, or give them up with --discard-edits.",
            )
        todo = {path: wanted.get(path) for path in found.keys() | wanted.keys() if found.get(path) != wanted.get(path)}
        if todo:
            pending = self.state.get("pending", {})
            self.save(pending=pending | {path: [*pending.get(path, []), stamp] for path, stamp in todo.items()})
            self._write(todo, lambda path: changes.get(path) or source.read(path))
        files = {path: [*stamp, *_times(self.src / path)] for path, stamp in wanted.items() if stamp}
        if todo or files != self.state.get("files") or self.state.get("pending"):
            self.save(files=files, pending={})
        return len(todo), [path for path in survey.added if path not in found]

    def _write(self, todo: dict[str, Stamp | None], content: Callable[[str], Entry]) -> None:
        self.src.mkdir(exist_ok=True)
        for path in (path for path, stamp in todo.items() if stamp is None):
            if not any((self.src / parent).is_symlink() for parent in parents(path)) and not _is_folder(
                self.src / path
            ):
                (self.src / path).unlink(missing_ok=True)
                remove_empty_parents(self.src, path)
        incoming = self.root / "incoming"
        for path in sorted(path for path, stamp in todo.items() if stamp):
            incoming.unlink(missing_ok=True)
            create_entry(incoming, content(path))
            (self.src / path).parent.mkdir(parents=True, exist_ok=True)
            if _is_folder(self.src / path):
                shutil.rmtree(self.src / path)  # only litter is left in it
            incoming.replace(self.src / path)

    @contextmanager
    def expecting_generated_files(self) -> Iterator[None]:
        """Some builds write into the source tree. What they add is no edit of the user's."""
        before = set(Folder(self.src).paths())
        try:
            yield
        finally:
            if new := set(Folder(self.src).paths()) - before:
                self.save(generated=sorted(new.union(self.state.get("generated", []))))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


@contextmanager
def open_work_dir(root: Path, recorder: Recorder) -> Iterator[WorkDir]:
    """Locked. A folder that holds anything but is not one of ours is refused."""
    if os.path.lexists(root) and not root.is_dir():
        raise UsageError(f"{shown(root)} is not a folder", "Give another --work-dir.")
    root.mkdir(parents=True, exist_ok=True)
    with folder_lock(root, recorder):
        if not (root / MARKER).exists():
            if any(not child.name.startswith(f".{MARKER}") for child in root.iterdir()):
                raise UsageError(
                    f"{shown(root)} holds files, and patchkit did not create it",
                    "Give a new or empty --work-dir.",
                )
            WorkDir(root).save()
            (root / ".gitignore").write_text("*\n")
        if (root / "src").is_symlink():
            raise UsageError(f"{shown(root / 'src')} is a symbolic link", "Remove the link.")
        yield WorkDir(root)
