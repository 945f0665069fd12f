"""Reads the hunks of one file. unidiff believes a hunk's counts, so they are checked here first."""

import re
from dataclasses import dataclass, field

from unidiff.patch import PatchSet

from patchkit.patching.diff.cursor import Cursor
from patchkit.patching.diff.tidy import in_order
from patchkit.patching.model import OPPOSITE_SIGN, Hunk

_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)", re.ASCII)
_BLANK = ("\n", "\r\n")
# The line above a mail's signature, without its space, which editors strip.
_SIGNATURE = "--"
# A hunk's closing context, which an editor strips from the end of the file where it is blank.
_MOST_LOST_BLANKS = 3
_RECOUNT = "If it was edited by hand, correct the counts (patchutils' `recountdiff` does); else get it again."


@dataclass
class _Body:
    lines: list[str] = field(default_factory=list)
    unterminated: set[int] = field(default_factory=set)
    """Which of the lines lack a newline."""
    assumed_blanks: int = 0

    @property
    def has_changes(self) -> bool:
        return any(line[0] != " " for line in self.lines)


def read_hunks(cursor: Cursor, is_git: bool) -> tuple[Hunk, ...]:
    hunks = []
    while cursor.peek().startswith("@@"):
        hunks.append(_read_hunk(cursor, is_git))
        blanks = 0
        while cursor.peek(blanks).isspace():
            blanks += 1
        if cursor.peek(blanks).startswith("@@"):
            cursor.index += blanks
        elif _continues_hunk(cursor, blanks):
            cursor.index += blanks
            raise cursor.error("wrong counts: the hunk above has more lines than its @@ line says", _RECOUNT)
    return in_order(hunks)


def _continues_hunk(cursor: Cursor, ahead: int) -> bool:
    line = cursor.peek(ahead)
    if line.rstrip() in (_SIGNATURE, "---") or cursor.at_file_names(ahead):
        return False
    return line.startswith(("+", "-", " "))


def _read_hunk(cursor: Cursor, is_git: bool) -> Hunk:
    header = _HEADER.fullmatch(cursor.peek().rstrip("\r\n"))
    if not header:
        raise cursor.error("this @@ line is damaged or truncated")
    cursor.take()
    old_count = int(header[2] or 1)
    new_count = int(header[4] or 1)
    body = _read_body(cursor, old_count, new_count, is_git)
    parsed = PatchSet(["--- a\n", "+++ b\n", f"@@ -1,{old_count} +1,{new_count} @@\n", *body.lines])
    lines = [(line.line_type, line.value) for line in parsed[0][0]]
    for index in body.unterminated:
        sign, text = lines[index]
        # Only lines of the other side may follow the end of one side's file.
        if any(later == " " or later != OPPOSITE_SIGN[sign] for later, _ in lines[index + 1 :]):
            raise cursor.error("the hunk above goes on after a 'No newline at end of file' mark")
        lines[index] = (sign, text[:-1])
    old_start = _start(int(header[1]), old_count)
    new_start = _start(int(header[3]), new_count)
    heading = header[5].strip()
    return Hunk(old_start, new_start, tuple(lines), heading, heading, body.assumed_blanks)


def _start(line_number: int, count: int) -> int:
    if count == 0:
        return line_number  # an empty span names the line before it
    return max(line_number - 1, 0)


def _read_body(cursor: Cursor, old_left: int, new_left: int, is_git: bool) -> _Body:
    header_line = cursor.index
    body = _Body()
    while old_left or new_left or cursor.peek().startswith("\\"):
        line = cursor.peek()
        if not line:
            if old_left != new_left or old_left > _MOST_LOST_BLANKS or not body.has_changes:
                raise cursor.error(f"truncated: the file ends inside the hunk that starts on line {header_line}")
            return _Body(body.lines + [" \n"] * old_left, body.unterminated, old_left)
        if line in _BLANK:
            line = " " + line  # an editor has stripped the sign of a blank line of context
        sign = line[0]
        if sign == "\\" and body.lines:
            body.unterminated.add(len(body.lines) - 1)
        else:
            if sign != "+":
                old_left -= 1
            if sign != "-":
                new_left -= 1
            if sign not in " +-" or old_left < 0 or new_left < 0 or (sign == "-" and _is_past_hunk(cursor, is_git)):
                raise cursor.error(f"wrong counts: this line does not fit the hunk on line {header_line}", _RECOUNT)
            body.lines.append(line)
        cursor.index += 1
    if not body.has_changes:
        raise cursor.error(f"the hunk on line {header_line} changes nothing", "Remove that hunk.")
    return body


def _is_past_hunk(cursor: Cursor, is_git: bool) -> bool:
    """Whether a line that looks like a removed one starts the next file, or a signature with git's version."""
    if not is_git and cursor.at_file_names() and cursor.peek(2).startswith("@@"):
        return True
    return cursor.peek().rstrip() == _SIGNATURE and bool(re.match(r"\d+\.\d+", cursor.peek(1)))
