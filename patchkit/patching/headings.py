"""The text after a hunk's `@@`. By default that is the nearest line above the hunk that starts in column 0."""

import re
import string

from patchkit.support.files import encode

# The bytes at which git and GNU diff cut a heading.
_GIT_LENGTH = 80
_GNU_LENGTH = 40
_LONGEST_CHARACTER = 4

HEADING_STARTS = frozenset(string.ascii_letters + "_$")
_SCRIPT_DEFINITION = re.compile(
    r"(?i)(?:(?:async|pub|export)\s+)*(?:def|class|function|macro|fn)\b[\s(]+([\w.-]+)|([\w-]+)\s*\(\)\s*\{"
)


def can_be_heading(line: str) -> bool:
    return line[:1] in HEADING_STARTS


def as_heading(line: str) -> str:
    """What git writes for that line."""
    return encode(line)[:_GIT_LENGTH].decode(errors="ignore").rstrip()


def heading_for(lines: list[str], start: int) -> str:
    """What git writes for a hunk at `start`."""
    for index in reversed(range(min(start, len(lines)))):
        if can_be_heading(lines[index]):
            return as_heading(lines[index])
    return ""


def is_heading_of(heading: str, line: str) -> bool:
    line = line.strip()
    if not heading or not line.startswith(heading):
        return False
    if heading in (line, line[:_GIT_LENGTH].rstrip(), line[:_GNU_LENGTH].rstrip()):
        return True
    # The cut counts bytes, so outside ASCII it comes after fewer characters.
    return not line[:_GIT_LENGTH].isascii() and len(encode(heading)) > _GNU_LENGTH - _LONGEST_CHARACTER


def defined_name(line: str, is_c: bool) -> str | None:
    """The name that the first line of a definition gives it."""
    if is_c or line.startswith("func "):  # Go's functions read like C's
        name, _ = _c_definition(line)
        return name
    found = _SCRIPT_DEFINITION.match(line.strip())
    if found is None:
        return None
    return found[1] or found[2]


def starts_function(line: str, is_c: bool) -> bool:
    """Outside C a class counts too, as git's diff drivers for those languages take both for headings."""
    if is_c:
        _, kind = _c_definition(line)
        return kind == "function"
    return defined_name(line, is_c) is not None


def _c_definition(line: str) -> tuple[str | None, str | None]:
    """Its name and its kind."""
    # Imported here: a diff that fits its file needs no parser.
    from patchkit.syntax.c.definitions import name_in
    from patchkit.syntax.c.masking import code_only

    found = name_in(code_only(line).partition("{")[0])
    if found is None:
        return None, None
    return found[0], found[1]
