"""Reads one file's part of a diff: its header lines, then its hunks."""

import re
import stat
from dataclasses import replace
from typing import NamedTuple

from patchkit.errors import UsageError
from patchkit.patching.binary import BinaryHunk
from patchkit.patching.diff.cursor import Cursor
from patchkit.patching.diff.hunk_reader import read_hunks
from patchkit.patching.diff.names import QUOTED, differ_in_prefix, split_git_names, stripped, unquote
from patchkit.patching.model import FileDiff, Hunk, Move
from patchkit.support.files import path_fault
from patchkit.support.trees import EXECUTABLE, REGULAR, SYMLINK

GIT_HEADER = re.compile(
    r"(old mode|new mode|deleted file mode|new file mode|copy from|copy to|rename from|rename to"
    r"|similarity index|dissimilarity index|index) (.+)"
)
_INDEX = re.compile(r"(?P<old>[0-9a-f]{4,64})\.\.(?P<new>[0-9a-f]{4,64})(?: (?P<mode>[0-7]{6}))?")
# A date follows a tab; or spaces, where an editor has expanded the tab.
_NAME_LINES = (
    re.compile(rf"(?P<name>{QUOTED})\s*(?P<date>.*)"),
    re.compile(r"(?P<name>.*?)\t(?P<date>.*)", re.DOTALL),
    re.compile(r"(?P<name>.*?[^ ]) +(?P<date>\d{4}-\d\d-\d\d \d\d:.*)", re.DOTALL),
)
_EPOCH = re.compile(r"1970-01-01 |1969-12-31 |\w{3} Jan  1 .* 1970")
_SUBMODULE_MODE = "160000"
# How the empty file's id starts, in SHA-1 and in SHA-256.
_EMPTY_IDS = ("e69d", "473a")


class _Name(NamedTuple):
    """What a --- or +++ line says."""

    path: str | None
    is_dated_epoch: bool
    """That is how `diff -N` marks a file that is absent."""


def read_plain_file(cursor: Cursor, strip: int | None) -> FileDiff:
    place = cursor.place
    old_name = _read_name(cursor)
    new_name = _read_name(cursor)
    hunks = _read_hunks(cursor, is_git=False)
    old, new = old_name.path, new_name.path
    if strip is None and _have_prefixes(old, new):
        strip = 1
    if old_name.is_dated_epoch and not any(hunk.before for hunk in hunks):
        old = None
    if new_name.is_dated_epoch and not any(hunk.after for hunk in hunks):
        new = None
    return _checked(FileDiff(old, new, place, hunks, strip=strip), cursor)


def _have_prefixes(old: str | None, new: str | None) -> bool:
    if old and new and differ_in_prefix(old, new):
        return True
    return (not old or old.startswith("a/")) and (not new or new.startswith("b/"))


def read_git_file(cursor: Cursor, strip: int | None) -> FileDiff:
    place = cursor.place
    first_line = cursor.take().removeprefix("diff --git ")
    headers = {}
    while found := GIT_HEADER.fullmatch(cursor.peek().rstrip("\r\n")):
        headers[found[1]] = found[2]
        cursor.take()
    names = split_git_names(first_line)
    old, new = names or (None, None)
    file = _from_headers(old, new, place, headers, cursor)
    file = _with_body(file, headers, cursor)
    if not file.hunks and not file.binary and _lacks_content(file, headers):
        raise cursor.error(f"truncated or damaged: the changes are missing for {first_line.rpartition(' ')[2]}")

    parent = ""
    if file.move:
        if f"{file.move} to" not in headers:
            raise cursor.error(f"truncated or damaged: '{file.move} to' is missing")
        file = replace(file, old=unquote(headers[f"{file.move} from"]), new=unquote(headers[f"{file.move} to"]))
        strip = max((strip or 1) - 1, 0)  # these lines never have the a/ and b/
    elif strip is None:
        # With --no-prefix, git gives the same name twice.
        strip = 0 if old and old == new else 1
        parent = _parent_folder(stripped(new or "", strip), stripped(file.path, strip))
    if "new file mode" in headers:
        file = replace(file, old=None)
    if "deleted file mode" in headers:
        file = replace(file, new=None)
    return _checked(replace(file, strip=strip, parent=parent), cursor)


def _parent_folder(in_header: str, name: str) -> str:
    """What the --- and +++ lines put before the name of the `diff --git` line."""
    parent = name.removesuffix(f"/{in_header}")
    if not in_header or parent == name or path_fault(parent):
        return ""
    return parent


def _from_headers(old: str | None, new: str | None, place: str, headers: dict[str, str], cursor: Cursor) -> FileDiff:
    old_id, new_id, kept_mode = "", "", None
    if index := _INDEX.fullmatch(headers.get("index", "").strip()):
        old_id, new_id, kept_mode = index.groups()
    move = None
    if "rename from" in headers:
        move = Move.RENAME
    elif "copy from" in headers:
        move = Move.COPY
    return FileDiff(
        old,
        new,
        place,
        move=move,
        old_mode=_mode(headers.get("old mode") or headers.get("deleted file mode") or kept_mode, cursor),
        new_mode=_mode(headers.get("new mode") or headers.get("new file mode") or kept_mode, cursor),
        old_id=old_id,
        new_id=new_id,
        is_git=True,
    )


def _with_body(file: FileDiff, headers: dict[str, str], cursor: Cursor) -> FileDiff:
    if cursor.at_file_names():
        old = _read_name(cursor).path
        new = _read_name(cursor).path
        return replace(file, old=old, new=new, hunks=_read_hunks(cursor, is_git=True))
    if cursor.peek().startswith("GIT binary patch"):
        cursor.take()
        forward = _read_binary_hunk(cursor)
        if forward is None:
            raise cursor.error("truncated or damaged: binary data should follow")
        return replace(file, binary=(forward, _read_binary_hunk(cursor)))
    if cursor.peek().startswith("Binary files "):
        # A deletion needs no data: the id tells whether the file is the right one.
        if "deleted file mode" not in headers:
            raise lacks_binary_data(cursor)
        cursor.take()
        return replace(file, binary=(BinaryHunk(is_delta=False, data=b""), None))
    return file


def _read_name(cursor: Cursor) -> _Name:
    text = cursor.take()[len("--- ") :]
    name, date = text.rstrip(" "), ""
    for pattern in _NAME_LINES:
        if found := pattern.fullmatch(text):
            name, date = found["name"], found["date"]
            break
    path = unquote(name)
    return _Name(None if path == "/dev/null" else path, bool(_EPOCH.match(date)))


def _mode(text: str | None, cursor: Cursor) -> int | None:
    if text is None:
        return None
    if text.strip() == _SUBMODULE_MODE:
        raise cursor.error("this patch moves a submodule", "Patch the submodule's files, or move the pin instead.")
    if not re.fullmatch(r"1[02]0[0-7]{3}", text.strip()):
        raise cursor.error(f"'{text}' is not a file mode")
    mode = int(text, 8)
    if stat.S_ISLNK(mode):
        return SYMLINK
    if mode & stat.S_IXUSR:
        return EXECUTABLE
    return REGULAR


def _read_hunks(cursor: Cursor, is_git: bool) -> tuple[Hunk, ...]:
    if not cursor.peek().startswith("@@"):
        raise cursor.error("truncated or damaged: a hunk should follow the +++ line")
    return read_hunks(cursor, is_git)


def _lacks_content(file: FileDiff, headers: dict[str, str]) -> bool:
    """Only empty files, pure renames and mode changes come without hunks."""
    if "new file mode" in headers:
        return not file.new_id.startswith(_EMPTY_IDS)
    if "deleted file mode" in headers:
        return not file.old_id.startswith(_EMPTY_IDS)
    is_pure_move = bool(file.move) and headers.get("similarity index", "100%").strip() == "100%"
    return "index" in headers or not (is_pure_move or "new mode" in headers)


def lacks_binary_data(cursor: Cursor) -> UsageError:
    return cursor.error("a binary file differs, but its data is not in the patch", "Cut it with `git diff --binary`.")


def _read_binary_hunk(cursor: Cursor) -> BinaryHunk | None:
    header = re.fullmatch(r"(literal|delta) (\d{1,18})\s*", cursor.peek(), re.ASCII)
    if not header:
        return None
    cursor.take()
    lines = []
    while line := cursor.take():
        lines.append(line)
    try:
        return BinaryHunk.decode(header[1], int(header[2]), lines)
    except ValueError as error:
        raise cursor.error(f"the binary hunk above cannot be used: {error}") from None


def _checked(file: FileDiff, cursor: Cursor) -> FileDiff:
    if not file.paths or (file.move and (not file.old or not file.new)):
        raise cursor.error("the diff above names no file")
    has_old_lines = any(hunk.before for hunk in file.hunks)
    has_new_lines = any(hunk.after for hunk in file.hunks)
    if (file.old is None and has_old_lines) or (file.new is None and has_new_lines):
        raise cursor.error("the diff above creates or deletes a file, yet keeps some of its lines")
    has_lost_end = cursor.lost_last_newline or any(hunk.assumed_blanks for hunk in file.hunks)
    if file.hunks and cursor.at_end and has_lost_end:
        return replace(file, ends_raggedly=True)
    return file
