"""A recipe's work folder, whose `src` is kept equal to the patched source by rewriting only what differs.

One rule holds: a file is deleted or overwritten only if it has the content that patchkit gave it.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.project.state import MARKER, FileRecord, WorkState, times_of
from patchkit.project.survey import Survey, by_folder, stamp_of, survey
from patchkit.source.snapshot import Snapshot, Stamp
from patchkit.support.aside import SET_ASIDE, Shelf
from patchkit.support.files import copy_owner, is_git_folder, shown
from patchkit.support.locks import folder_lock
from patchkit.support.records import read_record, write_record
from patchkit.support.trees import (
    Changes,
    Entry,
    create_entry,
    folders_of,
    parents,
    read_entry,
    remove_empty_folders,
    remove_empty_parents,
)
from patchkit.support.wording import listed

INCOMING = "incoming"
"""Each file is written under this name first, so that none is ever seen half written."""

_Create = Callable[[str, Path], None]
"""Makes a new file with the content that is wanted at a path of the tree."""


class Synced(NamedTuple):
    written: int
    extra: list[str]
    """The user's new files, which were left in place."""


class WorkDir:
    def __init__(self, root: Path, recorder: Recorder | None = None) -> None:
        self.root = root
        self.src = root / "src"
        self.recorder = recorder or Recorder()
        hint = "Upgrade patchkit, give another --work-dir, or move this folder away."
        self.record = read_record(root / MARKER, WorkState, hint) or WorkState(format=1)

    def save(self) -> None:
        write_record(self.root / MARKER, self.record)

    @property
    def has_tree(self) -> bool:
        return bool(self.record.files)

    def wrote(self, path: str, entry: Entry | None) -> bool:
        """Whether `entry` is the content that patchkit last gave `path`; None for no file."""
        record = self.record.files.get(path)
        if record is None or entry is None:
            return record is None and entry is None
        return record.id == entry.id

    def survey(self) -> Survey:
        return survey(self.src, self.record)

    def edited_paths(self) -> list[str]:
        """With the new files that belong in a patch. `name_left_out` tells of the others."""
        seen = self.survey()
        return sorted(seen.edited + seen.added)

    def edits(self) -> Changes:
        return {path: read_entry(self.src / path) for path in self.edited_paths()}

    def name_left_out(self, but: Collection[str] = ()) -> None:
        """Warn of all that `edits` leaves out, but for the files that went into the patch all the same."""
        seen = self.survey()
        paths = [path for path in seen.ignored + seen.repositories if path not in but]
        if paths:
            names = ", ".join(by_folder(paths, [*seen.found, *seen.added, *but]))
            self.recorder.warning(f"ignored by git, so not saved in the patch: {names}")

    def set_aside(self, paths: Sequence[str], origin: Path | None = None) -> None:
        """Move files or folders out of `origin`, by default `src`, and say where they went."""
        origin = origin or self.src
        present = [path for path in paths if os.path.lexists(origin / path)]
        if present:
            shelf = Shelf(self.root, origin, present)
            self.recorder.warning(shelf.announcement)
            shelf.move_in()

    def sync(self, source: Snapshot, changes: Changes, discard_edits: bool = False) -> Synced:
        """Make `src` the source with `changes`. Edits stop that, or with `discard_edits` are set aside."""
        wanted = dict(source.manifest)
        for path, new in changes.items():
            if new:
                wanted[path] = Stamp.of(new)
            else:
                wanted.pop(path, None)

        def create(path: str, destination: Path) -> None:
            if entry := changes.get(path):
                create_entry(destination, entry)
            else:
                source.copy(path, destination)

        return self._become(wanted, create, discard_edits)

    def record_packages(self, paths: Iterable[Path]) -> None:
        self.record.packages |= {path.name: times_of(path) for path in paths}
        self.save()

    def remove_tree(self) -> None:
        """Delete what patchkit wrote to `src`, and set the rest aside."""
        seen = self.survey()
        self._clear_away([*seen.edited, *seen.added, *seen.ignored, *seen.repositories])
        self._become({}, lambda path, destination: None, discard_edits=True)
        remove_empty_folders(self.src)

    def _become(self, wanted: Mapping[str, Stamp], create: _Create, discard_edits: bool) -> Synced:
        seen = self.survey()
        found = dict(seen.found)
        in_the_way = _in_the_way([*seen.added, *seen.ignored, *seen.repositories], wanted)
        for path in in_the_way:
            found[path] = stamp_of(read_entry(self.src / path))
        # A file that already has the wanted content, as after `refresh`, simply becomes patchkit's.
        doomed = [path for path in seen.edited if found[path] != wanted.get(path)]
        doomed += [path for path in in_the_way if found[path] is None or found[path] != wanted.get(path)]
        extra = [path for path in seen.added if path not in found]
        if discard_edits:
            doomed += extra
            extra = []
        elif at_stake := sorted(set(doomed) - set(seen.ignored)):
            raise UsageError(
                f"{shown(self.src)} has edits that would be lost: {listed(at_stake)}",
                "Save them with `patchkit refresh RECIPE --new NAME`, or set them aside with --discard-edits.",
            )
        self._clear_away(doomed)
        found |= dict.fromkeys(doomed)

        todo = {path: wanted.get(path) for path in found.keys() | wanted.keys() if found.get(path) != wanted.get(path)}
        self._expect(todo)
        self._write(todo, create)
        files = {}
        for path, stamp in wanted.items():
            # An untouched file keeps the times that it was read with, so an edit made meanwhile still shows.
            is_untouched = path in seen.times and path not in todo
            files[path] = FileRecord(*stamp, *(seen.times[path] if is_untouched else times_of(self.src / path)))
        if files != self.record.files or self.record.pending:
            self.record.files = files
            self.record.pending = {}
            self.save()
        return Synced(len(todo), extra)

    def _clear_away(self, paths: list[str]) -> None:
        self._expect({path: None for path in paths if path in self.record.files})
        # A folder or a link may have taken the place of a recorded file, or of one of its parents.
        self.set_aside(sorted(filter(self._holds_file, paths)))
        for path in filter(self._holds_file, paths):
            remove_empty_parents(self.src, path)

    def _holds_file(self, path: str) -> bool:
        if any((self.src / parent).is_symlink() for parent in parents(path)):
            return False
        place = self.src / path
        return is_git_folder(place.name) or place.is_symlink() or not place.is_dir()

    def _expect(self, todo: Mapping[str, Stamp | None]) -> None:
        """Said before it is done, so that the run after a kill does not take it for an edit."""
        for path, stamp in todo.items():
            self.record.pending.setdefault(path, []).append(stamp)
        if todo:
            self.save()

    def _write(self, todo: Mapping[str, Stamp | None], create: _Create) -> None:
        # Removals go first: a file may be making way for a folder of its name.
        for path, stamp in todo.items():
            if stamp is None:
                (self.src / path).unlink(missing_ok=True)
                remove_empty_parents(self.src, path)
        incoming = self.root / INCOMING
        for path in sorted(path for path, stamp in todo.items() if stamp):
            target = self.src / path
            incoming.unlink(missing_ok=True)
            create(path, incoming)
            copy_owner(target, incoming)
            target.parent.mkdir(parents=True, exist_ok=True)
            remove_empty_folders(target)
            incoming.replace(target)


def _in_the_way(paths: list[str], wanted: Mapping[str, Stamp]) -> list[str]:
    """Those that lie where a wanted file or one of its folders belongs, or below such a file."""
    if not paths:
        return []
    folders = folders_of(wanted)
    return [path for path in paths if path in folders or any(place in wanted for place in (path, *parents(path)))]


@contextmanager
def open_work_dir(root: Path, recorder: Recorder) -> Iterator[WorkDir]:
    """Locked. A folder that holds anything but is not one of ours is refused."""
    if os.path.lexists(root) and not root.is_dir():
        raise UsageError(f"{shown(root)} is not a folder", "Give another --work-dir.")
    with folder_lock(root, recorder, create=True):
        if not (root / MARKER).exists():
            if not is_unused(root):
                raise UsageError(
                    f"{shown(root)} holds files, and patchkit did not create it",
                    "Give a new or empty --work-dir.",
                )
            WorkDir(root).save()
        if not os.path.lexists(root / ".gitignore"):
            (root / ".gitignore").write_text("*\n")
        if (root / "src").is_symlink():
            raise UsageError(f"{shown(root / 'src')} is a symbolic link", "Remove the link.")
        yield WorkDir(root, recorder)


def is_unused(root: Path) -> bool:
    """Empty, but for what `clean` leaves, or a marker whose writing was cut short."""
    return all(child.name == SET_ASIDE or child.name.startswith(f".{MARKER}") for child in root.iterdir())
