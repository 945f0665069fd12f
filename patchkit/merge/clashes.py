"""Changes that merge as text, and yet cannot both stand."""

import re

from patchkit.merge import text
from patchkit.merge.document import Document

_OPEN_HEAD = re.compile(r"(?:\} )?(?:(?:else )?(?:if|for|while) ?\(.*\)|else)")
_CLAIM = re.compile(r"(?m)^\s*(case\s+[\w:]+|#\s*define\s+\w+)\b")


def is_rival(ours: list[str], theirs: list[str], known: set[str], old: Document) -> bool:
    """Both sides bring in the same new name, set the same thing, or take the same number."""
    shared = (text.names(ours) & text.names(theirs)) - known
    if any(name not in old.text and ("_" in name or not name.islower()) for name in shared):
        return True

    def subjects(lines: list[str]) -> set[tuple[str, ...]]:
        found: set[tuple[str, ...]] = set()
        for words in (text.tokens([line]) for line in lines):
            if "=" in words or words[:2] == ["#", "define"]:
                found.add(tuple(words[: words.index("=")] if "=" in words else words[:3]))
            if len(words) > 3 and words[0].isupper() and words[1] == "=" and words[2][0].isdigit() and words[3] == ",":
                found.add(("enumerator", words[2]))
        return found

    return len(ours) <= 3 and bool(subjects(ours) & subjects(theirs))


def governs_next_line(file: Document, line: int) -> tuple[bool, bool]:
    """Whether `line` continues a macro, and whether it is an `if` or a loop without braces."""
    found = file.squeezed[line] if line >= 0 else ""
    return found.endswith("\\"), text.is_declarative(file.path) and bool(_OPEN_HEAD.fullmatch(found))


def claims_twice(added: list[str], was: list[str], now: list[str]) -> bool:
    """The patch adds a `case` or a `#define` that upstream has added too."""
    ours, before, after = ({"".join(c.split()) for c in _CLAIM.findall("".join(lines))} for lines in (added, was, now))
    return bool(ours & (after - before))


def only_recounts(removed: list[str], added: list[str]) -> bool:
    """A change of numbers on a line that counts things. If each side added one, the count needs both."""
    was, now = ("".join(lines) for lines in (removed, added))
    return was != now and "COUNT" in was and re.sub(r"\d+", "", was) == re.sub(r"\d+", "", now)
