"""The copy that a wrapping project or plain commands are built in, so that they write to nothing of the user's."""

import os
import re
import shutil
from pathlib import Path

from patchkit.build.folder import TREE_COPY, BuildFolder
from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.recipe.wrapper import LARGEST_FILE, wrapper_files
from patchkit.support.aside import Shelf
from patchkit.support.files import shown
from patchkit.support.records import read_cached, write_record
from patchkit.support.trees import SYMLINK, Entry, Folder, create_entry, is_under, parents, read_entry

_MANIFEST = "patchkit-tree.json"
_CONTENTS = "patchkit-tree-ids.json"


class PlannedTree:
    """What the copy is to hold: the user's project, if there is one, with the patched tree in its place."""

    def __init__(self, built: BuildFolder) -> None:
        self.files: dict[str, Entry] = {}
        place = built.tree.relative_to(built.top)
        if project := built.build.project:
            for path, entry in wrapper_files(project, place.as_posix()).items():
                self.files[path] = _still_pointing_right(entry, project, path)
        for parent in parents(place.as_posix()):
            if parent in self.files:
                raise UsageError(f"`tree_at` lies below {parent}, which is not a folder", "Correct `tree_at`.")
        source = Folder(built.source)
        for path in source.paths():
            if (built.source / path).lstat().st_size > LARGEST_FILE:  # a model
                self.files[(place / path).as_posix()] = Entry(os.fsencode(built.source / path), SYMLINK)
            elif found := source.get(path):
                self.files[(place / path).as_posix()] = found

    def get(self, path: str) -> Entry | None:
        return self.files.get(path)

    def paths(self, under: str = "") -> list[str]:
        return sorted(path for path in self.files if is_under(path, under))


def _still_pointing_right(entry: Entry, project: Path, path: str) -> Entry:
    """From the copy, a link that leaves the project would lead nowhere, and an absolute one back into the original."""
    if entry.mode != SYMLINK:
        return entry
    link = project / path
    target = os.path.normpath(link.parent / os.fsdecode(entry.data))
    if Path(target).is_relative_to(project):
        target = os.path.relpath(target, link.parent)
    return Entry(os.fsencode(target), SYMLINK)


def _keep_edits(folder: Path, work_root: Path, recorder: Recorder) -> None:
    """The build's log names the copy, so people type their fixes there."""
    written = read_cached(folder / _CONTENTS, dict[str, str]) or {}
    copy = Folder(folder / TREE_COPY)
    edited = [path for path, content in written.items() if (entry := copy.get(path)) and entry.id != content]
    if edited:
        shelf = Shelf(work_root, folder / TREE_COPY, edited)
        advice = (
            f"The build's copy of the tree is overwritten. For an edit to last, make it in {shown(work_root / 'src')}."
        )
        recorder.warning(f"{shelf.announcement}\n{advice}")
        shelf.copy_in()
    (folder / _CONTENTS).unlink(missing_ok=True)


def keep_edits_in_copies(work_root: Path, recorder: Recorder) -> None:
    for contents in sorted(work_root.glob(f"*/*/{_CONTENTS}")):
        _keep_edits(contents.parent, work_root, recorder)


def discard_copy(built: BuildFolder, recorder: Recorder) -> None:
    _keep_edits(built.folder, built.source.parent, recorder)
    (built.folder / _MANIFEST).unlink(missing_ok=True)
    if built.top.exists():
        shutil.rmtree(built.top)


def update_copy(built: BuildFolder, planned: PlannedTree, recorder: Recorder) -> None:
    """Only what differs is written, so that Ninja compiles nothing else again."""
    _keep_edits(built.folder, built.source.parent, recorder)
    manifest = built.folder / _MANIFEST
    written = read_cached(manifest, list[str])
    if written is None or not planned.files.keys() >= set(written):
        # Simpler than a removal that turns a folder into a file, and ccache makes up for it.
        discard_copy(built, recorder)
    write_record(manifest, planned.paths())
    for path, entry in planned.files.items():
        copy = built.top / path
        if read_entry(copy) != entry:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            create_entry(copy, entry)
    write_record(built.folder / _CONTENTS, {path: entry.id for path, entry in planned.files.items()})


def naming_originals(errors: str, built: BuildFolder) -> str:
    """A compiler names the copy, and a fix belongs in the work tree."""
    if built.tree == built.source:
        return errors
    folder, place = re.escape(str(built.folder)), re.escape(str(built.tree.relative_to(built.folder)))
    in_copy = rf"(?<!\S)(?:{folder}/)?{place}/"
    return re.sub(in_copy, lambda _: f"{shown(built.source)}/", errors)
