"""Reads the hunks of one file. unidiff believes a hunk's counts, so they are checked here first."""

import re
from dataclasses import replace

from unidiff.patch import PatchSet

from patchkit.patching.diff.cursor import Cursor
from patchkit.patching.headings import can_be_heading, is_heading_of
from patchkit.patching.model import Hunk

_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)", re.ASCII)
_BLANK = ("\n", "\r\n")
_SIGNATURE = ("-- ", "--")
_MOST_LOST_BLANKS = 3
_RECOUNT = "If it was edited by hand, correct the counts (patchutils' `recountdiff` does); else get it again."


def read_hunks(cursor: Cursor, is_git: bool) -> tuple[Hunk, ...]:
    hunks = []
    while cursor.peek().startswith("@@"):
        hunks.append(_read_hunk(cursor, is_git))
        blanks = 0
        while cursor.peek(blanks) and not cursor.peek(blanks).strip():
            blanks += 1
        if cursor.peek(blanks).startswith("@@"):
            cursor.index += blanks
        elif _continues_hunk(cursor, blanks):
            cursor.index += blanks
            raise cursor.error("wrong counts: the hunk above has more lines than its @@ line says", _RECOUNT)
    return _in_order(hunks)


def _continues_hunk(cursor: Cursor, ahead: int) -> bool:
    line = cursor.peek(ahead)
    if line.rstrip("\r\n") in _SIGNATURE or cursor.at_file_names(ahead) or line.rstrip() == "---":
        return False
    return line.startswith(("+", "-", " "))


def _read_hunk(cursor: Cursor, is_git: bool) -> Hunk:
    header = _HEADER.fullmatch(cursor.peek().rstrip("\r\n"))
    if not header:
        raise cursor.error("this @@ line is damaged or truncated")
    old_count, new_count = (int(header[group] or 1) for group in (2, 4))
    cursor.take()
    body, unterminated, assumed = _read_body(cursor, old_count, new_count, is_git)
    parsed = PatchSet(["--- a\n", "+++ b\n", f"@@ -1,{old_count} +1,{new_count} @@\n", *body])
    lines = [(line.line_type, line.value) for line in parsed[0][0]]
    for index in unterminated:
        sign, text = lines[index]
        if any(later != {"+": "-", "-": "+"}.get(sign) for later, _ in lines[index + 1 :]):
            raise cursor.error("the hunk above goes on after a 'No newline at end of file' mark")
        lines[index] = (sign, text[:-1])
    old_start, new_start = int(header[1]) - bool(old_count), int(header[3]) - bool(new_count)
    heading = header[5].strip()
    return Hunk(max(old_start, 0), max(new_start, 0), tuple(lines), heading, heading, assumed)


def _read_body(cursor: Cursor, old_left: int, new_left: int, is_git: bool) -> tuple[list[str], list[int], int]:
    """The hunk's lines, which of them lack a newline, and how many blank ones were made up."""
    header_line = cursor.index
    body: list[str] = []
    unterminated: list[int] = []
    while old_left or new_left or cursor.peek().startswith("\\"):
        line = cursor.peek()
        if not line:
            if old_left == new_left <= _MOST_LOST_BLANKS and any(text[0] != " " for text in body):
                return body + [" \n"] * old_left, unterminated, old_left
            raise cursor.error(f"truncated: the file ends inside the hunk that starts on line {header_line}")
        if line in _BLANK:
            line = " " + line
        is_next_file = not is_git and cursor.at_file_names() and cursor.peek(2).startswith("@@")
        is_signature = line.rstrip("\r\n") in _SIGNATURE and re.match(r"\d+\.\d+", cursor.peek(1))
        if line[0] == "\\" and body:
            unterminated.append(len(body) - 1)
        else:
            old_left -= line[0] in " -"
            new_left -= line[0] in " +"
            if line[0] not in " +-" or min(old_left, new_left) < 0 or is_next_file or is_signature:
                raise cursor.error(f"wrong counts: this line does not fit the hunk on line {header_line}", _RECOUNT)
            body.append(line)
        cursor.index += 1
    if all(line[0] == " " for line in body):
        raise cursor.error(f"the hunk on line {header_line} changes nothing", "Remove that hunk.")
    return body, sorted(set(unterminated)), 0


def _joined(first: Hunk, second: Hunk) -> Hunk | None:
    """One hunk for two where the context of one shows lines that the other changes."""
    shift = second.old_start - first.old_start
    shared = len(first.before) - shift
    if (
        shared <= min(first.trailing, second.leading)
        or first.before[shift:][: len(second.before)] != second.before[:shared]
    ):
        return None
    before = first.before + second.before[shared:]
    runs = first.changes() + [(start + shift, end + shift, added) for start, end, added in second.changes()]
    lines: list[tuple[str, str]] = []
    position = 0
    for start, end, added in sorted(runs, key=lambda run: run[:2]):
        if start < position or runs.count((start, end, added)) > 1:
            return None
        lines += [(" ", text) for text in before[position:start]] + [("-", text) for text in before[start:end]]
        lines += [("+", text) for text in added]
        position = end
    return replace(first, lines=(*lines, *((" ", text) for text in before[position:])))


def _in_order(hunks: list[Hunk]) -> tuple[Hunk, ...]:
    """Undo what hand editing does: hunks out of order, overlapping, or with outdated new-side numbers."""
    merged: list[Hunk] = []
    for hunk in sorted(hunks, key=lambda hunk: hunk.old_start):
        if merged and (joined := _joined(merged[-1], hunk)):
            merged[-1] = joined
        else:
            merged.append(hunk)
    ordered: list[Hunk] = []
    growth = 0
    for hunk in merged:
        heading = _heading_after(ordered[-1], hunk.heading) if ordered else hunk.heading
        ordered.append(replace(hunk, new_start=max(0, hunk.old_start + growth), new_heading=heading))
        growth += len(hunk.after) - len(hunk.before)
    return tuple(ordered)


def _heading_after(previous: Hunk, heading: str) -> str:
    """What `heading` becomes where the previous hunk rewrites it, or puts a new one below it."""
    old = [line for line in previous.before if can_be_heading(line)]
    new = [line for line in previous.after if can_be_heading(line)]
    if not heading or not (is_heading_of(heading, old[-1]) if old else heading == previous.heading):
        return heading
    return new[-1].strip() if new else previous.new_heading
