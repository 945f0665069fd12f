"""The work tree of a bump: a conflict goes in, and its resolution comes out."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from patchkit.bump.carried import Carried
from patchkit.bump.repository import Repository
from patchkit.bump.resolutions import RESOLUTIONS, Remembered, Resolution, ids_in
from patchkit.bump.state import BumpFolder, BumpState, Stop, StoredResolution
from patchkit.errors import PatchError, UsageError
from patchkit.merge.markers import count_markers
from patchkit.merge.merged import Merged
from patchkit.project.session import BUMP_FOLDER
from patchkit.project.survey import by_folder
from patchkit.project.workdir import WorkDir
from patchkit.source.gitcommand import GitFailure
from patchkit.source.snapshot import Snapshot
from patchkit.support.aside import Shelf
from patchkit.support.files import shown
from patchkit.support.trees import Changes, Entry, Folder, Overlay, create_entry, parents, read_entry
from patchkit.support.wording import listed

# A folder that holds one of these is a build folder, whatever its name.
_SIGNS_OF_A_BUILD = ("CMakeCache.txt", "build.ninja")
# Programs and objects, and static libraries.
_COMPILED = (b"\x7fELF", b"!<arch>\n")
# What `git mergetool` puts before a file's ending. It leaves those copies behind when it is interrupted.
_MERGETOOL_SCRATCH = re.compile(r"_(BACKUP|BASE|LOCAL|REMOTE)_\d+")


@dataclass(frozen=True)
class _Found:
    """What the user has made of a stop."""

    before: Overlay
    unresolved: Merged
    changes: Changes
    new_files: list[str]
    left_out: list[str]


class BumpTree:
    def __init__(self, work: WorkDir, state: BumpState) -> None:
        self.work, self.state, self.recorder = work, state, work.recorder
        self.folder = BumpFolder(work.root / BUMP_FOLDER)
        self.remembered = Remembered(work.root / RESOLUTIONS)
        self._repository = Repository(work.src, self.folder.path)
        self._taken: tuple[Snapshot, Changes] | None = None
        """The tree as this run took its resolution from it."""

    def stop_at(self, source: Snapshot, stopped: Carried) -> None:
        self.forget_stop()
        self.become(source, stopped.after.changes)
        self.record_stop(stopped, stopped.merged.changes)
        self.folder.save(self.state)
        if self._repository.is_the_users:
            self.recorder.notice(f"{shown(self._repository.path)} is yours, so the conflict is not put into its index")
            return
        try:
            self._repository.show(source, stopped)
        except GitFailure as failure:
            self.recorder.warning(f"`git diff` and `git mergetool` will not work in the tree: {failure}")

    def forget_stop(self) -> None:
        """Before the tree changes: a state that names a stop promises that the tree holds that conflict."""
        self.state.stop = None
        self.folder.save(self.state)

    def record_stop(self, stopped: Carried, files: Collection[str]) -> None:
        blobs = self.folder.blobs
        unresolved = blobs.store_merge(stopped.unresolved or stopped.merged)
        before = blobs.store(stopped.before.changes)
        self.state.stop = Stop(stopped.key, stopped.step.has_base, before, unresolved, sorted(files))

    def files_written_for(self, stopped: Carried, source: Snapshot) -> list[str]:
        """Those in which the tree, as patchkit wrote it, differs from the one before that step."""
        written = {path: file.stamp for path, file in self.work.record.files.items()}
        paths = {path for path, _ in written.items() ^ source.manifest.items()} | stopped.before.changes.keys()
        return [path for path in paths if not self.work.wrote(path, stopped.before.get(path))]

    def become(self, source: Snapshot, changes: Changes) -> None:
        """What the user wrote is in the resolution that was taken, or is set aside."""
        self.remove_repository()
        # The resolution is stored by now. Syncing to it writes nothing, and keeps it from being set aside.
        if self._taken:
            self.work.sync(*self._taken, discard_edits=True)
            self._taken = None
        self.work.sync(source, changes, discard_edits=True)

    def remove_repository(self) -> None:
        if self._repository.has_users_commits:
            self._repository.disown()
            self.work.set_aside([".git"])
        self._repository.park()

    def take_resolution(self, source: Snapshot, stop: Stop) -> None:
        if not stop.has_base:
            self._require_no_edits()
            return
        found = self._find(source, stop)
        marked = self._with_markers(found)
        if marked:
            raise PatchError(
                f"{listed([shown(self.work.src / path) for path in marked])} still has conflict markers",
                "Remove each line of <<<<<<<, |||||||, ======= and >>>>>>>, then --continue.",
            )
        own = [] if self._repository.is_the_users else [".git"]
        self.work.name_left_out(but=[*found.changes, *own])
        if found.left_out:
            names = by_folder(found.left_out, [*source.manifest, *found.changes])
            self.recorder.warning(f"made by a build or by git mergetool, so left out of the patch: {listed(names)}")
        if found.new_files:
            self.recorder.notice(f"new in the patch: {listed(found.new_files)}")
        stored = StoredResolution(self.folder.blobs.store(found.changes), ids_in(found.before, found.changes))
        self.state.resolutions[stop.key] = stored
        self.folder.save(self.state)
        self.remembered.add(found.unresolved, found.before, found.changes, is_confirmed=True)
        self._taken = (source, found.before.changes | found.changes)

    def remember_draft(self, source: Snapshot, stop: Stop) -> None:
        """A resolution that never went through `--continue` is offered again, but not taken unasked."""
        found = self._find(source, stop)
        taken = self.folder.resolutions(self.state).get(stop.key)
        if (taken and taken.changes == found.changes) or self._with_markers(found):
            return
        if any(not self.work.wrote(path, entry) for path, entry in found.changes.items()):
            self.remembered.add(found.unresolved, found.before, found.changes, is_confirmed=False)

    def set_aside_resolutions(self, but: Collection[str] = ()) -> None:
        """Those that will be in no patch."""
        for key, resolution in self.folder.resolutions(self.state).items():
            if key not in but:
                self._shelve(resolution)
                del self.state.resolutions[key]

    def _shelve(self, resolution: Resolution) -> None:
        files = {path: new for path, new in resolution.changes.items() if new and new.id != resolution.basis.get(path)}
        if not files:
            return
        shelf = Shelf(self.work.root, self.work.src, sorted(files))
        self.recorder.warning(f"a resolution was not saved to any patch; {shelf.announcement}")
        for path, entry in files.items():
            (shelf.folder / path).parent.mkdir(parents=True, exist_ok=True)
            create_entry(shelf.folder / path, entry)

    def _require_no_edits(self) -> None:
        edits = self.work.edited_paths()
        if edits:
            raise UsageError(
                f"the edits to {listed(edits)} belong to no diff that is in conflict",
                "A rule is corrected in its own file. Undo those edits, or set them aside with --skip or --abort.",
            )

    def _find(self, source: Snapshot, stop: Stop) -> _Found:
        before = Overlay(source, self.folder.blobs.load(stop.before))
        unresolved = self.folder.blobs.load_merge(stop.unresolved)
        own = {*stop.files, *unresolved.conflicts}
        seen = self.work.survey()
        added = [path for path in seen.added if path not in own]
        left_out = self._made_by_a_build(added, seen.ignored)
        left_out |= {path for path in added if _MERGETOOL_SCRATCH.sub("", path) in unresolved.conflicts}
        new_files = [path for path in added if path not in left_out]
        tree = Folder(self.work.src)
        changes = {path: tree.get(path) for path in sorted({*own, *seen.edited, *new_files})}
        for path, conflict in unresolved.conflicts.items():
            # Where one side has no such file, choosing that side between the markers leaves an empty one.
            if None in (conflict.ours, conflict.theirs) and _is_empty(changes[path]):
                changes[path] = None
        return _Found(before, unresolved, changes, new_files, sorted(left_out))

    def _made_by_a_build(self, added: list[str], ignored: list[str]) -> set[str]:
        signs = [PurePosixPath(path) for path in [*added, *ignored] if PurePosixPath(path).name in _SIGNS_OF_A_BUILD]
        builds = {str(sign.parent) for sign in signs}
        made = set()
        for path in added:
            # Also a build in the tree's top folder, where its files cannot be told from the user's.
            if builds.intersection([".", *parents(path)]) or (
                read_entry(self.work.src / path) or Entry(b"")
            ).data.startswith(_COMPILED):
                made.add(path)
        return made

    def _with_markers(self, found: _Found) -> list[str]:
        marked = []
        for path, entry in found.changes.items():
            if entry and count_markers(entry.data) - _own_markers(path, found):
                marked.append(path)
        return marked


def _own_markers(path: str, found: _Found) -> Counter[bytes]:
    """Lines that only look like markers: a resolution may keep those of both sides."""
    conflict = found.unresolved.conflicts.get(path)
    if conflict is None:
        return _markers_in(Overlay(found.before, found.unresolved.changes).get(path))
    base, ours, theirs = map(_markers_in, (conflict.base, conflict.ours, conflict.theirs))
    return ours | theirs | (ours + theirs - base)


def _markers_in(entry: Entry | None) -> Counter[bytes]:
    return count_markers(entry.data) if entry else Counter()


def _is_empty(entry: Entry | None) -> bool:
    return entry is not None and not entry.data.strip()
