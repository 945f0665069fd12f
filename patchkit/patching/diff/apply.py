"""Works out what a diff does to a tree, without writing anything."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from posixpath import basename

from patchkit.errors import UsageError
from patchkit.patching.diff import content
from patchkit.patching.diff.cursor import RECUT
from patchkit.patching.model import FileDiff, Move, Verdict
from patchkit.patching.target import is_named_by
from patchkit.results import HunkResult, State
from patchkit.support.trees import SYMLINK, Entry, Overlay, Tree, parents

_MOST_NAMESAKES = 3
_EXISTS = "it already exists, with other content"


def apply_files(files: Sequence[FileDiff], tree: Tree, original: Tree, nearest: bool = False) -> Verdict:
    """The names of `files` are resolved. `original` and `nearest` are as for `place_hunks`."""
    run = _Run(files, tree, original, nearest)
    results = [result for file in files for result in run.apply(file)]
    return Verdict(results, run.work.changes)


def _whole_file(file: FileDiff, state: State, message: str = "") -> list[HunkResult]:
    """One result for each hunk."""
    return [HunkResult(file.path, 0, state, message)] * max(len(file.hunks), 1)


class _Run:
    """Each method judges one file, and puts its changes into `work`."""

    def __init__(self, files: Sequence[FileDiff], tree: Tree, original: Tree, nearest: bool) -> None:
        self.tree = tree
        self.original = original
        self.nearest = nearest
        self.work = Overlay(tree)
        # As in git, a rename frees its old name for the whole diff, and a deletion frees a name for a folder.
        self.leaving = {file.old for file in files if file.old and (file.move == Move.RENAME or not file.new)}
        self.arrived: set[str] = set()

    def apply(self, file: FileDiff) -> list[HunkResult]:
        self._refuse_links_above(file)
        if file.old is None:
            return self._create(file)
        if file.new is None or file.move == Move.UNCOPY:
            return self._delete(file, file.old)
        if file.move:
            return self._move(file, file.old)
        if entry := self.work.get(file.old):
            results, self.work.changes[file.old] = self._edit(file, entry)
            return results
        if not file.is_git and not any(hunk.before for hunk in file.hunks):
            return self._create(file)  # plain diff has no other way to say that a file is new
        return self._missing(file, file.old)

    def _refuse_links_above(self, file: FileDiff) -> None:
        for path in file.paths:
            for parent in parents(path):
                entry = self.work.get(parent)
                if entry and entry.mode == SYMLINK and parent not in self.leaving:
                    raise UsageError(
                        f"{file.place}: '{path}' lies behind the symbolic link '{parent}'",
                        "A patch may not write through a link. Name the file's real path.",
                    )

    def _missing(self, file: FileDiff, path: str) -> list[HunkResult]:
        message = f"{path} does not exist"
        if self.nearest:
            return _whole_file(file, State.STALE, message)
        namesakes = self._paths_by_name[basename(path)]
        shorter = [other for other in namesakes if path.endswith(f"/{other}")]
        if shorter:
            found = max(shorter, key=len)
            level = file.level + path.count("/") - found.count("/")
            message += f"; there is {found}. For that, list the patch with -p{level} in a series file"
        elif namesakes:
            message += f"; there is {', '.join(namesakes[:_MOST_NAMESAKES])}"
        return _whole_file(file, State.STALE, message)

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.work.paths():
            found[basename(path)].append(path)
        return found

    def _obstacle(self, path: str) -> str | None:
        """Why no file can be made at `path`, where there is none."""
        for parent in parents(path):
            if self.work.get(parent) and parent not in self.leaving:
                return f"{parent} is a file, not a folder"
        if set(self.work.paths(path)) - self.leaving:
            return f"{path} is a folder"
        return None

    def _arrive(self, file: FileDiff, entry: Entry) -> None:
        self.work.changes[file.path] = entry
        self.arrived.add(file.path)

    def _create(self, file: FileDiff) -> list[HunkResult]:
        if file.binary and file.binary[0] is None:
            return _whole_file(file, State.STALE, "the patch does not hold this binary file's data")
        entry = content.created(file)
        _check_link(file, entry)
        existing = self.work.get(file.path)
        is_about_to_leave = file.path in self.leaving and file.path not in self.work.changes
        if existing and (not is_about_to_leave or is_named_by(file.new_id, existing)):
            if content.is_same_text(existing.data, entry.data):
                return _whole_file(file, State.APPLIED)
            return _whole_file(file, State.STALE, _EXISTS)
        if obstacle := self._obstacle(file.path):
            return _whole_file(file, State.STALE, obstacle)
        self._arrive(file, entry)
        return _whole_file(file, State.APPLIES)

    def _delete(self, file: FileDiff, path: str) -> list[HunkResult]:
        is_replaced = path in self.arrived
        entry = self.tree.get(path) if is_replaced else self.work.get(path)
        deletion = replace(file, new=None)
        if entry is None:
            return _whole_file(deletion, State.APPLIED, "the file is not there")
        if not self._is_expected(file, entry):
            return _whole_file(deletion, State.STALE, "the file to delete differs from the one that the patch expects")
        if not is_replaced:
            self.work.changes[path] = None
        return _whole_file(deletion, State.APPLIES)

    def _is_expected(self, file: FileDiff, entry: Entry) -> bool:
        """Whether deleting `entry` loses nothing that the patch does not hold."""
        if file.move != Move.UNCOPY:
            return content.is_deleted_content(file, entry)
        _, undone = self._edit(replace(file, new=None), entry)
        sources = filter(None, [self.work.get(file.path), self.tree.get(file.path)])
        return is_named_by(file.old_id, entry) or any(source.data == undone.data for source in sources)

    def _move(self, file: FileDiff, old: str) -> list[HunkResult]:
        source = self.tree.get(old) or self.work.get(old)
        existing = None if file.path in self.leaving else self.work.get(file.path)
        if existing and (source is None or file.move == Move.COPY):
            # It has been moved or copied already.
            if not file.hunks and not file.binary and source and source.data != existing.data:
                return _whole_file(file, State.STALE, _EXISTS)
            results, self.work.changes[file.path] = self._edit(file, existing)
            return results
        if source is None:
            return self._missing(file, old)
        if existing:
            return _whole_file(file, State.STALE, f"both {old} and {file.path} exist")
        if obstacle := self._obstacle(file.path):
            return _whole_file(file, State.STALE, obstacle)
        if file.move == Move.RENAME and old not in self.arrived:
            self.work.changes[old] = None
        results, moved = self._edit(file, source, moves=True)
        self._arrive(file, moved)
        return results

    def _edit(self, file: FileDiff, entry: Entry, moves: bool = False) -> tuple[list[HunkResult], Entry]:
        """The results, and `entry` with the file's hunks and mode."""
        mode = entry.mode
        if file.new_mode and file.new_mode != file.old_mode:
            mode = file.new_mode
        is_link = entry.mode == SYMLINK
        if is_link != (file.old_mode == SYMLINK) and (file.hunks or file.binary or mode != entry.mode):
            message = "it is a symbolic link" if is_link else "it is not a symbolic link"
            return _whole_file(file, State.STALE, message), entry
        if is_link != (mode == SYMLINK):
            raise UsageError(f"{file.place}: a mode change cannot turn a file into a link", RECUT)

        results, edited = self._patched(file, entry)
        if mode != edited.mode:
            edited = Entry(edited.data, mode)
        _check_link(file, edited)
        if all(result.state == State.APPLIED for result in results):
            # No hunk has anything to do, so the name and the mode decide.
            if moves or mode != entry.mode:
                results.append(HunkResult(file.path, 0, State.APPLIES))
            elif not results:
                results.append(HunkResult(file.path, 0, State.APPLIED))
        return results, edited

    def _patched(self, file: FileDiff, entry: Entry) -> tuple[list[HunkResult], Entry]:
        if file.binary:
            results, data = content.patched_binary(file, entry)
            return results, Entry(data, entry.mode)
        if file.hunks:
            return content.patched_text(file, entry, self.original.get(file.old or ""), self.nearest)
        return [], entry


def _check_link(file: FileDiff, entry: Entry) -> None:
    if entry.mode == SYMLINK and (not entry.data or b"\0" in entry.data):
        raise UsageError(f"{file.place}: the link '{file.path}' has no usable target", RECUT)
