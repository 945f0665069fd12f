"""Checks that the text which a hunk deletes is gone.

All that such a hunk leaves is its context, and that can be found by chance: at the end of a like block, say.
"""

import re
from difflib import SequenceMatcher

from patchkit.patching.diff.lookalikes import MOST_ADDED_LINES, closing, opening, section_of, telling_lines
from patchkit.patching.diff.matches import between
from patchkit.patching.model import Hunk
from patchkit.patching.target import Target

# difflib's usual bound for a close match.
_EDITED_LIKENESS = 0.6
# Comparing takes quadratic time, and this many words tell a long text from another.
_MOST_COMPARED_WORDS = 400
# One line that is still there may be a duplicate, which the hunk removed.
_FEWEST_MOVED_LINES = 2
# A text is still the same with one line in five edited.
_KEPT_SHARE = 0.8
# In a file that repeats the context, only so many of the places nearest to the hunk's own are compared.
_MOST_PLACES = 20


def find_undeleted(target: Target, hunk: Hunk, at: int, stated: int, added: set[str]) -> int | None:
    """Where the hunk would start, if its text is still there though its result matches at `at`.

    `added` holds the lines that the diff puts into this file, as it may move the text itself.
    """
    if any(sign == "+" for sign, _ in hunk.lines):
        return None
    removed = [text for sign, text in hunk.lines if sign == "-"]
    section = section_of(target, hunk, at)
    telling = set(telling_lines(removed)) - added
    # Only a line that the file has once can be told to be the hunk's own.
    survivors = []
    for text in telling - set(telling_lines(hunk.after)):
        places = target.places_by_text.get(text, [])
        if len(places) == 1:
            survivors += places
    survivors.sort()

    for start, inner in _between_context(target, hunk, section, stated):
        enclosed = target.lines[inner.start : inner.stop]
        if start == stated != at:
            return start
        # A block that resembles the deleted one may always have been its neighbour, so resemblance is not enough.
        is_nearer = abs(start - stated) < abs(at - stated)
        is_suspect = between(survivors, inner.start, inner.stop) or (is_nearer and _is_barely_edited(removed, enclosed))
        if is_suspect and _is_edit_of(removed, enclosed):
            return start
    moved = between(survivors, section.start, section.stop)
    if len(moved) >= max(_FEWEST_MOVED_LINES, _KEPT_SHARE * len(telling)):
        return max(moved[0] - hunk.leading, 0)
    return None


def _between_context(target: Target, hunk: Hunk, section: range, stated: int) -> list[tuple[int, range]]:
    """Places where the hunk's context encloses about as much as it deletes: their starts, and the enclosed lines."""
    if not hunk.leading or not hunk.trailing:
        return []
    size = len(hunk.before) - hunk.leading - hunk.trailing
    fewest = size + hunk.growth + 1  # more than the context between the deleted lines
    most = size + size // 2 + MOST_ADDED_LINES
    starts = between(target.find(opening(hunk)), section.start - len(hunk.before), section.stop)
    ends = target.find(closing(hunk))
    found = []
    for start in sorted(starts, key=lambda start: abs(start - stated))[:_MOST_PLACES]:
        first = start + hunk.leading
        fitting = between(ends, first + fewest, first + most + 1)
        if fitting:
            found.append((start, range(first, min(fitting, key=lambda end: abs(end - first - size)))))
    return found


def _is_barely_edited(removed: list[str], found: list[str]) -> bool:
    lost = set(map(str.strip, removed)) - set(map(str.strip, found))
    return len(lost) <= max(1, (1 - _KEPT_SHARE) * len(removed))


def _is_edit_of(removed: list[str], found: list[str]) -> bool:
    words = [re.findall(r"\w+|\S", "".join(lines))[:_MOST_COMPARED_WORDS] for lines in (removed, found)]
    return SequenceMatcher(None, words[0], words[1], autojunk=False).ratio() >= _EDITED_LIKENESS
