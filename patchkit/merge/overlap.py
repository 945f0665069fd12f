"""Tells when two additions at one spot are two versions of the same thing."""

from patchkit.merge import text
from patchkit.merge.hunk import Hunk

# A longer addition is a block of its own, and may well assign a variable that its neighbour assigns too.
_FEW_LINES = 3


def add_the_same_thing(hunk: Hunk, theirs: list[str]) -> bool:
    """Both sides bring in the same statements or the same new name, set the same thing, or take the same number."""
    path = hunk.base.path
    if text.is_one_block(hunk.added, path) and text.occurrences(
        *(text.meaning(side, path) for side in (hunk.added, theirs))
    ):
        return True
    shared = text.identifiers(hunk.added) & text.identifiers(theirs)
    if any(name not in hunk.base.text for name in shared):
        return True
    if len(hunk.added) > _FEW_LINES:
        return False
    # Upstream may have moved the variable into a struct meanwhile: `count` and `state.count` are one.
    return any(other[-len(own) :] == own for own in _subjects(hunk.added) for other in _subjects(theirs))


def _subjects(lines: list[str]) -> set[tuple[str, ...]]:
    """What the lines assign or define."""
    found = set()
    for line in lines:
        words = text.tokens([line])
        if words[:2] == ["#", "define"]:
            found.add(tuple(words[:3]))
        elif "=" in words:
            found.add(tuple(words[: words.index("=")]))
        match words:
            case [name, "=", value, ",", *_] if name.isupper() and value[0].isdigit():
                found.add(("enumerator", value))
    return found
