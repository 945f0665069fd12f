"""The text after a hunk's `@@`: the nearest line above the hunk that starts in column 0."""

import re

from patchkit.support.files import encode

_GIT_LENGTH, _GNU_LENGTH = 80, 40


def can_be_heading(line: str) -> bool:
    first = line[:1]
    return first.isascii() and (first.isalpha() or first in ("_", "$"))


def heading_index(lines: list[str], start: int) -> int | None:
    return next((index for index in range(min(start, len(lines)) - 1, -1, -1) if can_be_heading(lines[index])), None)


def heading_for(lines: list[str], start: int) -> str:
    """What git writes for a hunk at `start`."""
    index = heading_index(lines, start)
    return "" if index is None else encode(lines[index])[:_GIT_LENGTH].decode(errors="ignore").rstrip()


def is_heading_of(heading: str, line: str) -> bool:
    """git and GNU diff cut long headings, each at its own length."""
    line = line.strip()
    if not heading or not line.startswith(heading):
        return False
    if heading in (line, line[:_GIT_LENGTH].rstrip(), line[:_GNU_LENGTH].rstrip()):
        return True
    return not line[:_GIT_LENGTH].isascii() and len(encode(heading)) > _GNU_LENGTH - 4


_SCRIPT_DEFINITION = re.compile(
    r"(?i)(?:(?:async|pub|export)\s+)*(?:def|class|function|macro|fn)\b[\s(]+([\w.-]+)|([\w-]+)\s*\(\)\s*\{"
)


def defined_name(line: str, is_c: bool) -> str | None:
    """The name that the first line of a definition gives it."""
    if is_c or line.startswith("func "):
        from patchkit.syntax.c.definitions import name_in
        from patchkit.syntax.c.masking import code_only

        found = name_in(code_only(line).partition("{")[0])
        return found[0] if found else None
    match = _SCRIPT_DEFINITION.match(line.strip())
    return (match[1] or match[2]) if match else None
