"""Works out what a diff does to a tree, without writing anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from patchkit.errors import UsageError
from patchkit.patching.diff.cursor import RECUT
from patchkit.patching.diff.placement import Placement, place_hunks
from patchkit.patching.model import FileDiff, Verdict
from patchkit.patching.target import Target, is_named_by, plain
from patchkit.results import HunkResult, State
from patchkit.support.files import encode
from patchkit.support.trees import REGULAR, SYMLINK, Changes, Entry, Overlay, Tree, parents


def apply_files(files: Sequence[FileDiff], tree: Tree, original: Tree, nearest: bool = False) -> Verdict:
    return Verdict(*DiffRun(tree, original, nearest).run(files))


@dataclass
class DiffRun:
    """Applies one diff, whose names are resolved, to `tree`. The outcome collects in `results` and `work`."""

    tree: Tree
    original: Tree
    nearest: bool = False

    def run(self, files: Sequence[FileDiff]) -> tuple[list[HunkResult], Changes]:
        self.work = Overlay(self.tree)
        self.results: list[HunkResult] = []
        # As in git, a rename frees its old name for the whole diff, and a deletion frees a name for a folder.
        self.leaving = {file.old for file in files if file.old and (file.move == "rename" or not file.new)}
        self.arrived: set[str] = set()
        for file in files:
            self._file(file)
        return self.results, self.work.changes

    def _say(self, file: FileDiff, state: State, message: str = "") -> None:
        self.results += [HunkResult(file.path, 0, state, message)] * max(len(file.hunks), 1)

    def _file(self, file: FileDiff) -> None:
        for path in file.paths:
            for parent in parents(path):
                if (link := self.work.get(parent)) and link.mode == SYMLINK and parent not in self.leaving:
                    raise UsageError(
                        f"{file.place}: '{path}' lies behind the symbolic link '{parent}'",
                        "A patch may not write through a link. Name the file's real path.",
                    )
        if file.old is None:
            self._create(file)
        elif file.new is None or file.move == "uncopy":
            self._delete(file)
        elif file.move:
            self._move(file)
        elif entry := self.work.get(file.old):
            self.work.changes[file.old] = self._edited(file, entry)
        elif not file.is_git and not any(hunk.before for hunk in file.hunks):
            self._create(file)
        else:
            self._say(file, State.STALE, self._missing(file.old))

    def _missing(self, path: str) -> str:
        name = "/" + path.rpartition("/")[2]
        namesakes = [other for other in self.work.paths() if f"/{other}".endswith(name)] if not self.nearest else []
        return f"{path} does not exist" + (f"; there is {', '.join(namesakes[:3])}" if namesakes else "")

    def _obstacle(self, path: str) -> str | None:
        for parent in parents(path):
            if self.work.get(parent) and parent not in self.leaving:
                return f"{parent} is a file, not a folder"
        return f"{path} is a folder" if set(self.work.paths(path)) - self.leaving else None

    def _arrive(self, file: FileDiff, entry: Entry) -> None:
        self.work.changes[file.path] = entry
        self.arrived.add(file.path)

    def _create(self, file: FileDiff) -> None:
        is_freed = file.path in self.leaving and file.path not in self.work.changes and not self._is_result(file)
        existing = None if is_freed else self.work.get(file.path)
        if file.binary and file.binary[0] is None:
            return self._say(file, State.STALE, "the patch does not hold this binary file's data")
        entry = Entry(_whole(file, forward=True), file.new_mode or REGULAR)
        if file.new_id and not is_named_by(file.new_id, entry):
            with_crlf = Entry(entry.data.replace(b"\n", b"\r\n"), entry.mode)
            if with_crlf.id.startswith(file.new_id):
                entry = with_crlf
            elif file.ends_raggedly:
                raise _truncated(file)
        if entry.mode == SYMLINK and (not entry.data or b"\0" in entry.data):
            raise UsageError(f"{file.place}: the link '{file.path}' has no usable target", RECUT)
        if existing and _same_text(existing.data, entry.data):
            self._say(file, State.APPLIED)
        elif obstacle := ("it already exists, with other content" if existing else self._obstacle(file.path)):
            self._say(file, State.STALE, obstacle)
        else:
            self._arrive(file, entry)
            self._say(file, State.APPLIES)
        return None

    def _is_result(self, file: FileDiff) -> bool:
        return is_named_by(file.new_id, self.work.get(file.path))

    def _delete(self, file: FileDiff) -> None:
        path = file.old or ""
        entry = self.tree.get(path) if path in self.arrived else self.work.get(path)
        shown = replace(file, new=None)
        if entry is None:
            return self._say(shown, State.APPLIED, "the file is not there")
        if file.move == "uncopy":
            count = len(self.results)
            undone = self._edited(shown, entry)
            sources = [self.work.get(file.path), self.tree.get(file.path)]
            is_whole = is_named_by(file.old_id, entry) or any(s and s.data == undone.data for s in sources)
            del self.results[count:]
        elif file.binary:
            is_whole = is_named_by(file.old_id, entry)
        else:
            is_whole = _same_text(entry.data, _whole(file, forward=False))
        if not is_whole:
            return self._say(shown, State.STALE, "the file to delete differs from the one that the patch expects")
        if path not in self.arrived:
            self.work.changes[path] = None
        return self._say(shown, State.APPLIES)

    def _move(self, file: FileDiff) -> None:
        old = file.old or ""
        source = self.tree.get(old) or self.work.get(old)
        existing = None if file.path in self.leaving else self.work.get(file.path)
        if existing and (source is None or file.move == "copy"):
            if not file.hunks and not file.binary and source and source.data != existing.data:
                return self._say(file, State.STALE, "it already exists, with other content")
            self.work.changes[file.path] = self._edited(file, existing, State.APPLIED)
        elif source is None:
            self._say(file, State.STALE, self._missing(old))
        elif obstacle := (f"both {old} and {file.path} exist" if existing else self._obstacle(file.path)):
            self._say(file, State.STALE, obstacle)
        else:
            if file.move == "rename" and old not in self.arrived:
                self.work.changes[old] = None
            self._arrive(file, self._edited(file, source, State.APPLIES))
        return None

    def _edited(self, file: FileDiff, entry: Entry, move_state: State | None = None) -> Entry:
        mode = file.new_mode if file.new_mode and file.new_mode != file.old_mode else entry.mode
        if (entry.mode == SYMLINK) != (file.old_mode == SYMLINK) and (file.hunks or file.binary or mode != entry.mode):
            self._say(file, State.STALE, f"it is {'a' if entry.mode == SYMLINK else 'not a'} symbolic link")
            return entry
        if (mode == SYMLINK) != (entry.mode == SYMLINK):
            raise UsageError(f"{file.place}: a mode change cannot turn a file into a link", RECUT)
        count = len(self.results)
        data = self._binary(file, entry) if file.binary else self._text(file, entry) if file.hunks else entry.data
        if mode == SYMLINK and (not data or b"\0" in data):
            raise UsageError(f"{file.place}: the link '{file.path}' has no usable target", RECUT)
        is_changed = mode != entry.mode or move_state == State.APPLIES
        states = {result.state for result in self.results[count:]}
        if not states or (is_changed and states == {State.APPLIED}):
            self.results.append(HunkResult(file.path, 0, State.APPLIES if is_changed else State.APPLIED))
        return Entry(data, mode)

    def _binary(self, file: FileDiff, entry: Entry) -> bytes:
        forward = file.binary[0] if file.binary else None
        if is_named_by(file.new_id, entry):
            self._say(file, State.APPLIED)
        elif forward is None or not is_named_by(file.old_id, entry):
            self._say(file, State.STALE, "the binary file differs from the one that the patch was cut from")
        else:
            self._say(file, State.APPLIES)
            return _binary_result(file, entry.data)
        return entry.data

    def _text(self, file: FileDiff, entry: Entry) -> bytes:
        target = Target(file.path, entry)
        placements = place_hunks(file, target, self.original.get(file.old or ""), self.nearest)
        self.results += [HunkResult(file.path, placed.at + 1, placed.state, placed.message) for placed in placements]
        data = encode("".join(_patched_lines(file, target, placements)))
        if file.ends_raggedly and not self.nearest:
            _check_not_truncated(file, target, placements[-1], data)
        return data


def _patched_lines(file: FileDiff, target: Target, placements: list[Placement]) -> list[str]:
    runs = []
    for hunk, placed in zip(file.hunks, placements, strict=True):
        if placed.state == State.APPLIES:
            # A hunk that fits to the byte is taken to the byte, as git does; else the file keeps its endings.
            is_exact = target.holds_exactly(hunk.before, placed.at) and (
                hunk.before
                or (is_named_by(file.old_id, target.entry) and target.entry.id.startswith(file.old_id))
                or not target.lines
            )
            for start, end, added in hunk.changes():
                newline = target.newline_at(placed.at + start)
                fitted = added if is_exact else [plain(line).replace("\n", newline) for line in added]
                runs.append((placed.at + start, placed.at + end, fitted))
    lines = list(target.lines)
    for start, end, added in sorted(runs, key=lambda run: run[:2])[::-1]:
        lines[start:end] = added
    return lines


def _truncated(file: FileDiff) -> UsageError:
    return UsageError(f"{file.place}: truncated: the patch file ends inside the last hunk for {file.path}", RECUT)


def _check_not_truncated(file: FileDiff, target: Target, placed: Placement, result: bytes) -> None:
    """A lost newline or lost blank lines look like a truncation; the tree tells them apart."""
    hunk = file.hunks[-1]
    if placed.state == State.STALE:
        if hunk.assumed_blanks or (len(hunk.before) > 1 and _is_cut_mid_line(target, hunk.before)):
            known = hunk.before[: -hunk.assumed_blanks - 1]
            if not known or target.find(known):
                raise _truncated(file)
    elif hunk.assumed_blanks or not hunk.trailing:
        is_base = is_named_by(file.old_id, target.entry)
        if is_base and not is_named_by(file.new_id, Entry(result)):
            raise _truncated(file)


def _is_cut_mid_line(target: Target, before: list[str]) -> bool:
    following = (target.lines[at + len(before) - 1 : at + len(before)] for at in target.find(before[:-1]))
    return any(line.startswith(before[-1].rstrip("\r\n")) for lines in following for line in lines)


def _binary_result(file: FileDiff, base: bytes) -> bytes:
    assert file.binary and file.binary[0]
    try:
        data = file.binary[0].result(base)
    except ValueError as error:
        raise UsageError(f"{file.place}: the binary hunk cannot be used: {error}", RECUT) from None
    if not is_named_by(file.new_id, Entry(data)):
        raise UsageError(f"{file.place}: the binary hunk does not give the file that it names", RECUT)
    return data


def _whole(file: FileDiff, forward: bool) -> bytes:
    """The content of a file that the diff creates or deletes."""
    if file.binary:
        return _binary_result(file, b"")
    return encode("".join(line for hunk in file.hunks for line in (hunk.after if forward else hunk.before)))


def _same_text(one: bytes, other: bytes) -> bool:
    return one == other or (b"\0" not in one and one.replace(b"\r\n", b"\n") == other.replace(b"\r\n", b"\n"))
