"""Reads a patch file as git, format-patch, diff -u or quilt wrote it, and as an editor then saved it."""

import re
from collections.abc import Callable
from dataclasses import replace

from patchkit.errors import UsageError
from patchkit.patching.diff.cursor import Cursor
from patchkit.patching.diff.file_reader import GIT_HEADER, lacks_binary_data, read_git_file, read_plain_file
from patchkit.patching.diff.step import Diff
from patchkit.patching.metadata import from_trailers
from patchkit.patching.model import FileDiff
from patchkit.support.files import split_lines

MAIL_START = re.compile(r"From [0-9a-f]{40,64} |From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d")
_FILES_CHANGED = re.compile(r"^ (\d{1,9}) files? changed", re.MULTILINE)
_HTML = re.compile(r"(?is)\s*(<!--.*?-->\s*)?<(!doctype|html|\?xml|head|body)")
# A page shows what it is within its first lines.
_HTML_WITHIN = 2000
# Each pattern is tried on a line together with the next one. Then come the problem and the hint.
_UNREADABLE = (
    (re.compile(r"diff --(cc|combined) "), "this is the combined diff of a merge", "Diff against one parent."),
    (re.compile(r"\*{15}.*\n\*\*\* "), "this is a context diff", "Cut it with `diff -u`."),
    (
        re.compile(r"(?i)content-transfer-encoding: *(quoted-printable|base64)"),
        "this mail is encoded for transport",
        "Decode it with `git mailinfo`, or apply it with `git am` and export it again.",
    ),
    (re.compile(r"\x1b\[[\d;]*m(diff|---)"), "this diff holds colour codes", "Cut it with `git diff --no-color`."),
)

Warn = Callable[[str], None]


def saved_with_crlf(text: str) -> bool:
    """Header lines end in CR only where the whole file was converted."""
    header = re.search(r"^(?:diff --git |@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@).*", text, re.MULTILINE)
    return bool(header and header[0].endswith("\r"))


def _has_gained_spaces(text: str) -> bool:
    """As a copy from a terminal does. No diff tool ends all of these lines with a space."""
    headers = re.findall(r"(?m)^(?:\+\+\+ \S|@@ -\d).*", text)
    return len(headers) > 1 and all(line.endswith(" ") for line in headers)


def parse_diffs(text: str, name: str, strip: int | None, warn: Warn) -> tuple[Diff, ...]:
    """One diff for each mail in `text`."""
    cursor = _cursor(text, name)
    diffs: list[Diff] = []
    cover_letter = ""
    while not cursor.at_end:
        start = cursor.index
        diff = _read_mail(cursor, strip, warn)
        if diff.files:
            diffs.append(replace(diff, head=cover_letter + diff.head, source=cover_letter + diff.source))
            cover_letter = ""
        elif diffs and _is_cut_short(diff.head, cursor):
            raise cursor.error(f"truncated: the mail that starts on line {start + 1} has no diff")
        else:
            cover_letter += diff.head
    if not diffs:
        problem = "holds no unified diff" if text.strip() else "is empty"
        raise UsageError(f"{name}:1: the file {problem}", "Cut it with `git diff` or `diff -u`, or remove it.")
    return tuple(diffs)


def _cursor(text: str, name: str) -> Cursor:
    if saved_with_crlf(text):
        text = text.replace("\r\n", "\n").removesuffix("\r")
    if _has_gained_spaces(text):
        text = re.sub(r"(?m) +$", "", text)
    if _HTML.match(text[:_HTML_WITHIN]):
        raise UsageError(
            f"{name}:1: this is an HTML page, not a patch",
            "Download the raw file: on GitHub, add .patch to the address of the commit or pull request.",
        )
    if text.endswith("\n"):
        return Cursor(name, split_lines(text))
    return Cursor(name, split_lines(text + "\n"), lost_last_newline=True)


def _is_cut_short(mail: str, cursor: Cursor) -> bool:
    """For a mail with no diff. That of an empty commit promises no files, and ends in a signature."""
    return bool(_FILES_CHANGED.search(mail)) or (cursor.at_end and "\n-- \n" not in mail)


def _read_mail(cursor: Cursor, strip: int | None, warn: Warn) -> Diff:
    start = head_end = tail_start = cursor.index
    files: list[FileDiff] = []
    while not cursor.at_end and (cursor.index == start or not MAIL_START.match(cursor.peek())):
        if not files:
            head_end = cursor.index
        if file := _read_file(cursor, strip, bool(files)):
            files.append(file)
            tail_start = cursor.index
        else:
            _skip_prose(cursor, bool(files), warn)
    source = "".join(cursor.lines[start : cursor.index])
    if not files:
        return Diff((), head=source)

    head = "".join(cursor.lines[start:head_end])
    promised = _FILES_CHANGED.findall(head)
    if promised and int(promised[-1]) > len(files):
        warn(f"{cursor.place}: its summary lists {promised[-1]} files but it has {len(files)}. Was it cut short?")
    metadata = from_trailers(head, cursor.name, start + 1, warn)
    tail = "".join(cursor.lines[tail_start : cursor.index])
    return Diff(tuple(files), metadata, head, tail, source)


def _read_file(cursor: Cursor, strip: int | None, after_files: bool) -> FileDiff | None:
    """The file that starts here, if one does."""
    if cursor.peek().startswith("diff --git "):
        # A description may quote such a line, but then no header follows, and the patch goes on.
        has_header = GIT_HEADER.match(cursor.peek(1)) or cursor.at_file_names(1)
        if has_header or after_files or not cursor.peek(2):
            return read_git_file(cursor, strip)
    if cursor.at_file_names():
        return read_plain_file(cursor, strip)
    return None


def _skip_prose(cursor: Cursor, after_files: bool, warn: Warn) -> None:
    """Steps over a line, unless it is part of a change that would be lost that way."""
    line = cursor.peek()
    if re.match(r"@@ -\d+(,\d+)? \+\d", line):
        raise cursor.error("this hunk has no file header: the lines above it are damaged, or have wrong counts")
    if re.fullmatch(r"Binary files .* differ\s*", line):
        raise lacks_binary_data(cursor)
    if after_files and line.startswith(("--- ", "diff ", "Index: ")) and not cursor.peek(1):
        raise cursor.error("truncated: the file ends inside a header")
    if line.startswith("Only in ") and ": " in line:
        warn(f"{cursor.place}: '{line.strip()}' is not part of the patch. `diff -N` includes such files.")
    for sign, problem, hint in _UNREADABLE:
        if sign.match(line + cursor.peek(1)):
            raise cursor.error(problem, hint)
    cursor.take()
