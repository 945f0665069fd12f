"""Writes changes as a git-style diff that `git apply`, `patch -p1` and quilt all take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from patchkit.patching.binary import encode_literal
from patchkit.patching.diff.names import quote
from patchkit.patching.headings import heading_for
from patchkit.support.files import split_lines
from patchkit.support.trees import SYMLINK, Changes, Entry, Tree
from patchkit.syntax.linediff import Change, compare

CONTEXT = 3
"""Lines on each side of a change, as git and diff give by default."""
ID_LENGTH = 9
"""What git abbreviates ids to in a repository of llama.cpp's size."""
_NO_FILE_ID = "0" * 40


@dataclass(frozen=True)
class FileChange:
    """One file's part of a diff. `old` is None for a new file, and `new` for a deleted one."""

    old_path: str
    old: Entry | None
    new_path: str
    new: Entry | None

    @property
    def is_binary(self) -> bool:
        return any(entry.is_binary for entry in (self.old, self.new) if entry)

    @cached_property
    def old_lines(self) -> list[str]:
        return split_lines(_or_empty(self.old).text)

    @cached_property
    def new_lines(self) -> list[str]:
        return split_lines(_or_empty(self.new).text)

    @cached_property
    def line_changes(self) -> list[Change]:
        if self.is_binary:
            return []
        return compare(self.old_lines, self.new_lines)


def _or_empty(entry: Entry | None) -> Entry:
    return entry or Entry(b"")


def write_diff(before: Tree, changes: Changes, renames: Mapping[str, str] | None = None) -> str:
    """`renames` maps new names to old ones. Files come in the order of their names."""
    return write_files(file_changes(before, changes, renames or {}), ID_LENGTH)


def file_changes(before: Tree, changes: Changes, renames: Mapping[str, str]) -> list[FileChange]:
    changes = {path: new for path, new in changes.items() if new != before.get(path)}
    old_paths = _find_renames(before, changes, renames)
    renamed_away = set(old_paths.values())
    files = []
    for path, new in sorted(changes.items()):
        old_path = old_paths.get(path, path)
        old = before.get(old_path)
        if old and new and (old.mode == SYMLINK) != (new.mode == SYMLINK):
            # No diff turns a file into a link: git deletes the one and creates the other.
            files += [FileChange(path, old, path, None), FileChange(path, None, path, new)]
        elif path not in renamed_away:
            files.append(FileChange(old_path, old, path, new))
    return files


def _find_renames(before: Tree, changes: Changes, given: Mapping[str, str]) -> dict[str, str]:
    """Those that are given, and those of files whose content stays the same."""
    removed = {path: before.get(path) for path, new in sorted(changes.items()) if new is None}
    old_paths = {}
    for path, new in sorted(changes.items()):
        if new is None or new.mode == SYMLINK or before.get(path):
            continue
        candidates = [old_path for old_path, old in removed.items() if old == new and new.data]
        if given.get(path) in removed:
            candidates = [given[path]]
        if candidates:
            old_paths[path] = candidates[0]
            del removed[candidates[0]]
    return old_paths


def write_files(files: Sequence[FileChange], id_length: int) -> str:
    return "".join(_write_file(file, id_length) for file in files)


def _write_file(file: FileChange, id_length: int) -> str:
    old_name = quote(f"a/{file.old_path}")
    new_name = quote(f"b/{file.new_path}")
    text = f"diff --git {old_name} {new_name}\n" + _mode_lines(file)
    if file.old_path != file.new_path:
        text += f"rename from {quote(file.old_path)}\nrename to {quote(file.new_path)}\n"
    if file.old and file.new and file.old.data == file.new.data:
        return text

    if file.is_binary:
        # git applies a binary hunk only under whole ids.
        text += _index_line(file, len(_NO_FILE_ID)) + "GIT binary patch\n"
        return text + encode_literal(_or_empty(file.new).data) + encode_literal(_or_empty(file.old).data)
    text += _index_line(file, id_length)
    if file.line_changes:
        text += _name_line("---", old_name, file.old) + _name_line("+++", new_name, file.new)
    return text + "".join(_write_hunk(file, group) for group in _grouped(file.line_changes))


def _mode_lines(file: FileChange) -> str:
    old, new = file.old, file.new
    if new and not old:
        return f"new file mode {new.mode:o}\n"
    if old and not new:
        return f"deleted file mode {old.mode:o}\n"
    if old and new and old.mode != new.mode:
        return f"old mode {old.mode:o}\nnew mode {new.mode:o}\n"
    return ""


def _index_line(file: FileChange, id_length: int) -> str:
    line = f"index {_id(file.old)[:id_length]}..{_id(file.new)[:id_length]}"
    if file.old and file.new and file.old.mode == file.new.mode:
        line += f" {file.new.mode:o}"
    return line + "\n"


def _id(entry: Entry | None) -> str:
    return entry.id if entry else _NO_FILE_ID


def _name_line(mark: str, name: str, entry: Entry | None) -> str:
    if entry is None:
        return f"{mark} /dev/null\n"
    if " " in name:
        return f"{mark} {name}\t\n"  # GNU patch would end the name at its first space
    return f"{mark} {name}\n"


def _grouped(changes: list[Change]) -> list[list[Change]]:
    """Changes whose context would touch share a hunk."""
    groups: list[list[Change]] = []
    for change in changes:
        if groups and change.old_start - groups[-1][-1].old_end <= 2 * CONTEXT:
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups


def _write_hunk(file: FileChange, changes: list[Change]) -> str:
    old, new = file.old_lines, file.new_lines
    first, last = changes[0], changes[-1]
    leading = min(CONTEXT, first.old_start)
    trailing = min(CONTEXT, len(old) - last.old_end)
    position = first.old_start - leading
    old_span = _span(position, last.old_end + trailing)
    new_span = _span(first.new_start - leading, last.new_end + trailing)
    rows = [f"@@ -{old_span} +{new_span} @@ {heading_for(old, position)}".rstrip() + "\n"]
    for change in changes:
        rows += _marked(" ", old[position : change.old_start])
        rows += _marked("-", old[change.old_start : change.old_end])
        rows += _marked("+", new[change.new_start : change.new_end])
        position = change.old_end
    rows += _marked(" ", old[position : position + trailing])
    return "".join(rows)


def _span(start: int, end: int) -> str:
    count = end - start
    if count == 0:
        return f"{start},0"  # an empty span names the line before it
    if count == 1:
        return str(start + 1)
    return f"{start + 1},{count}"


def _marked(sign: str, lines: list[str]) -> list[str]:
    rows = [sign + line for line in lines]
    if rows and not rows[-1].endswith("\n"):
        rows[-1] += "\n\\ No newline at end of file\n"
    return rows
