"""Text edits that keep a file's indentation and line endings."""

import re
from typing import NamedTuple

from patchkit.syntax.c.tokens import line_end, line_start, tokenize
from patchkit.syntax.languages import Language

_BYTE_ORDER_MARK = "\ufeff"
_BLANK_REST = re.compile(r"[ \t]*\r?\n?")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def spliced(text: str, splices: list[Splice]) -> str:
    """New text is written with LF, and takes the ending of the line that it lands on."""
    pieces = []
    position = 0
    for start, end, new in sorted(set(splices)):
        if _has_crlf(text, start):
            new = new.replace("\r\n", "\n").replace("\n", "\r\n")
        pieces += [text[position:start], new]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def _has_crlf(text: str, offset: int) -> bool:
    """A last line with no ending goes by the one before."""
    newline = text.rfind("\n", 0, line_end(text, offset))
    return newline > 0 and text[newline - 1] == "\r"


def indentation(text: str, offset: int) -> str:
    line = text[line_start(text, offset) : line_end(text, offset)]
    return line[: len(line) - len(line.lstrip(" \t"))]


def starts_line(text: str, offset: int) -> bool:
    return not text[line_start(text, offset) : offset].strip(" \t" + _BYTE_ORDER_MARK)


def ends_line(text: str, offset: int, language: Language = Language.C) -> bool:
    """Only a comment may follow, and it must end on this line."""
    end = line_end(text, offset)
    rest = text[offset:end]
    if _BLANK_REST.fullmatch(rest):
        return True
    if rest.strip() == "\\" or tokenize(text, offset, end, language):
        return False
    is_open = rest.lstrip().startswith("/*") and not rest.rstrip().endswith("*/")
    return not is_open


def as_lines(new: str, indent: str, language: Language) -> str:
    """`new` as whole lines at `indent`."""
    lines = []
    for line in new.removesuffix("\n").split("\n"):
        is_directive = language is Language.C and line.startswith("#")
        if line and not is_directive:
            line = indent + line
        lines.append(line + "\n")
    return "".join(lines)


def lines_before(text: str, offset: int, lines: str) -> Splice:
    if not starts_line(text, offset):
        return _breaking_line(text, offset, lines)
    start = line_start(text, offset)
    if text.startswith(_BYTE_ORDER_MARK, start):
        start += 1
    return Splice(start, start, lines)


def lines_after(text: str, offset: int, lines: str, language: Language = Language.C) -> Splice:
    if not ends_line(text, offset, language):
        return _breaking_line(text, offset, lines)
    end = line_end(text, offset)
    if not text.endswith("\n", 0, end):
        lines = "\n" + lines.removesuffix("\n")  # the file still ends without a newline
    return Splice(end, end, lines)


def _breaking_line(text: str, offset: int, lines: str) -> Splice:
    return Splice(offset, offset, f"\n{lines}{indentation(text, offset)}")


def removal(text: str, start: int, end: int) -> Splice:
    """A line that would be left empty goes too."""
    if starts_line(text, start) and not text[end : line_end(text, end)].strip():
        return Splice(line_start(text, start), line_end(text, end), "")
    return Splice(start, end, "")
