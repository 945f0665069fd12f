"""Reads one file's part of a diff: its header lines, then its hunks."""

import re
from dataclasses import replace

from patchkit.patching.binary import BinaryHunk
from patchkit.patching.diff.cursor import Cursor
from patchkit.patching.diff.hunk_reader import read_hunks
from patchkit.patching.diff.names import QUOTED, split_git_names, stripped, unquote
from patchkit.patching.model import FileDiff, Move
from patchkit.support.trees import EXECUTABLE, REGULAR, SYMLINK

GIT_HEADER = re.compile(
    r"(old mode|new mode|deleted file mode|new file mode|copy from|copy to|rename from|rename to"
    r"|similarity index|dissimilarity index|index) (.+)"
)
_INDEX = re.compile(r"([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})(?: ([0-7]{6}))?")
_DATED = re.compile(r"(.*?)(?:\t(.*)| +(\d{4}-\d\d-\d\d \d\d:.*))?", re.DOTALL)
_EPOCH = re.compile(r"1970-01-01 |1969-12-31 |\w{3} Jan  1 .* 1970")


def _named(cursor: Cursor) -> tuple[str | None, bool]:
    """The name on a --- or +++ line, and whether its date is the epoch, as `diff -N` marks absent files."""
    text = cursor.take()[4:]
    found = re.fullmatch(rf"({QUOTED})\s*(.*)()", text) or _DATED.fullmatch(text)
    assert found
    name = unquote(found[1].rstrip(" ") if found[2] is None else found[1])
    return None if name == "/dev/null" else name, bool(_EPOCH.match(found[2] or found[3] or ""))


def _mode(text: str | None, cursor: Cursor) -> int | None:
    if text is None:
        return None
    if text.strip() == "160000":
        raise cursor.error("this patch moves a submodule", "Patch the submodule's files, or move the pin instead.")
    if not re.fullmatch(r"1[02]0[0-7]{3}", text.strip()):
        raise cursor.error(f"'{text}' is not a file mode")
    mode = int(text, 8)
    return SYMLINK if mode >= SYMLINK else EXECUTABLE if mode & 0o100 else REGULAR


def _hunks_follow(cursor: Cursor) -> None:
    if not cursor.peek().startswith("@@"):
        raise cursor.error("truncated or damaged: a hunk should follow the +++ line")


def read_plain_file(cursor: Cursor, strip: int | None) -> FileDiff:
    place = cursor.place
    (old, old_is_absent), (new, new_is_absent) = _named(cursor), _named(cursor)
    _hunks_follow(cursor)
    hunks = read_hunks(cursor, is_git=False)
    if strip is None and (old or "a/").startswith("a/") and (new or "b/").startswith("b/"):
        strip = 1
    if strip is None and old and new and old != new and stripped(old, 1) == stripped(new, 1) != "":
        strip = 1
    if old_is_absent and not any(hunk.before for hunk in hunks):
        old = None
    if new_is_absent and not any(hunk.after for hunk in hunks):
        new = None
    return _checked(FileDiff(old, new, place, hunks, strip=strip), cursor)


def read_git_file(cursor: Cursor, strip: int | None) -> FileDiff:
    place = cursor.place
    first_line = cursor.take().removeprefix("diff --git ")
    headers: dict[str, str] = {}
    while found := GIT_HEADER.fullmatch(cursor.peek().rstrip("\r\n")):
        headers[found[1]] = found[2]
        cursor.take()
    index = _INDEX.fullmatch(headers.get("index", "").strip())
    move = next((kind for kind in (Move.RENAME, Move.COPY) if f"{kind} from" in headers), None)
    names = split_git_names(first_line)
    old, new = names or (None, None)
    file = FileDiff(
        None,
        None,
        place,
        move=move,
        old_mode=_mode(headers.get("old mode") or headers.get("deleted file mode") or (index and index[3]), cursor),
        new_mode=_mode(headers.get("new mode") or headers.get("new file mode") or (index and index[3]), cursor),
        old_id=index[1] if index else "",
        new_id=index[2] if index else "",
        is_git=True,
    )
    if cursor.at_file_names():
        old, new = _named(cursor)[0], _named(cursor)[0]
        _hunks_follow(cursor)
        file = replace(file, hunks=read_hunks(cursor, is_git=True))
    elif cursor.peek().startswith("GIT binary patch"):
        cursor.take()
        file = replace(file, binary=(_binary_hunk(cursor, required=True), _binary_hunk(cursor, required=False)))
    elif cursor.peek().startswith("Binary files "):
        if "deleted file mode" not in headers:
            raise lacks_binary_data(cursor)
        cursor.take()
        file = replace(file, binary=(BinaryHunk(False, b""), None))
    elif _lacks_content(file, headers):
        raise cursor.error(f"truncated or damaged: the changes are missing for {first_line.rpartition(' ')[2]}")

    if move:
        if f"{move} to" not in headers:
            raise cursor.error(f"truncated or damaged: '{move} to' is missing")
        old, new = unquote(headers[f"{move} from"]), unquote(headers[f"{move} to"])
        strip = max((strip or 1) - 1, 0)  # these lines never have the a/ and b/
    elif strip is None:
        strip = 0 if names and names[0] == names[1] else 1
    old, new = None if "new file mode" in headers else old, None if "deleted file mode" in headers else new
    return _checked(replace(file, old=old, new=new, strip=strip), cursor)


def _lacks_content(file: FileDiff, headers: dict[str, str]) -> bool:
    """Only empty files, pure renames and mode changes come without hunks."""
    if "new file mode" in headers or "deleted file mode" in headers:
        content_id = file.new_id if "new file mode" in headers else file.old_id
        return not content_id.startswith(("e69d", "473a"))  # the empty blob, in SHA-1 and in SHA-256
    is_whole_move = bool(file.move) and headers.get("similarity index", "100%").strip() == "100%"
    return "index" in headers or not (is_whole_move or "new mode" in headers)


def lacks_binary_data(cursor: Cursor) -> Exception:
    return cursor.error("a binary file differs, but its data is not in the patch", "Cut it with `git diff --binary`.")


def _binary_hunk(cursor: Cursor, required: bool) -> BinaryHunk | None:
    header = re.fullmatch(r"(literal|delta) (\d{1,18})\s*", cursor.peek(), re.ASCII)
    if not header:
        if required:
            raise cursor.error("truncated or damaged: binary data should follow")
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
    has_old, has_new = (any(getattr(hunk, side) for hunk in file.hunks) for side in ("before", "after"))
    if (file.old is None and has_old) or (file.new is None and has_new):
        raise cursor.error("the diff above creates or deletes a file, yet keeps some of its lines")
    is_ragged = (
        bool(file.hunks) and cursor.at_end and (cursor.lost_last_newline or any(h.assumed_blanks for h in file.hunks))
    )
    return replace(file, ends_raggedly=is_ragged)
