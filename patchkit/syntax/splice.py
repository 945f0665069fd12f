"""Text edits that keep a file's indentation and line endings."""

import re
from typing import NamedTuple

from patchkit.syntax.c.tokens import line_end, line_start

_NOTHING_MORE = re.compile(r"[ \t]*(//.*|/\*.*?\*/[ \t]*|#.*)?\r?\n?")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def spliced(text: str, splices: list[Splice]) -> str:
    """New text is written with LF, and takes the ending of the line that it lands on."""
    for start, end, new in sorted(set(splices), reverse=True):
        near = text[max(line_start(text, start) - 2, 0) : line_end(text, start)]
        if near[: near.rfind("\n") + 1].endswith("\r\n"):
            new = new.replace("\r\n", "\n").replace("\n", "\r\n")
        text = text[:start] + new + text[end:]
    return text


def indentation(text: str, offset: int) -> str:
    line = text[line_start(text, offset) : line_end(text, offset)]
    return line[: len(line) - len(line.lstrip(" \t"))]


def starts_line(text: str, offset: int) -> bool:
    return not text[line_start(text, offset) : offset].strip(" \t\ufeff")


def ends_line(text: str, offset: int) -> bool:
    """Only a comment may follow."""
    return bool(_NOTHING_MORE.fullmatch(text, offset, line_end(text, offset)))


def as_lines(new: str, indent: str, script: bool) -> str:
    """`new` as whole lines at `indent`. Directives stay in column 0."""
    lines = new.removesuffix("\n").split("\n")
    return "".join((line if not line or (line[0] == "#" and not script) else indent + line) + "\n" for line in lines)


def lines_before(text: str, offset: int, lines: str) -> Splice:
    if starts_line(text, offset):
        start = line_start(text, offset)
        start += text.startswith("\ufeff", start)
        return Splice(start, start, lines)
    return Splice(offset, offset, f"\n{lines}{indentation(text, offset)}")


def lines_after(text: str, offset: int, lines: str) -> Splice:
    if not ends_line(text, offset):
        return Splice(offset, offset, f"\n{lines}{indentation(text, offset)}")
    end = line_end(text, offset)
    return Splice(end, end, lines if text[end - 1 : end] == "\n" else "\n" + lines.removesuffix("\n"))


def removal(text: str, start: int, end: int) -> Splice:
    """A line that would be left empty goes too."""
    if starts_line(text, start) and not text[end : line_end(text, end)].strip():
        return Splice(line_start(text, start), line_end(text, end), "")
    return Splice(start, end, "")
