"""Signs that a hunk's only match is a look-alike, such as another `case` of a long switch.

Line numbers are used here to refuse a place, never to choose one.
"""

from collections import defaultdict
from collections.abc import Iterable

from patchkit.patching.headings import can_be_heading
from patchkit.patching.model import Hunk
from patchkit.patching.target import Target

# Shorter lines, such as `}` and `});`, are everywhere.
_SHORTEST_TELLING_LINE = 4
# Context with fewer characters than a short statement has could stand anywhere by chance.
_SHORTEST_TELLING_CONTEXT = 20
# A near copy has 5 of the 7 lines of a usual hunk. With under 3 lines to go by, none can be told.
_NEAR_COPY_SHARE = 0.7
_FEWEST_COMPARED_LINES = 3
# How many lines an edit may have added inside a hunk's place.
MOST_ADDED_LINES = 2
# A copy further off than this could only add a notice, and looking costs time for every hunk.
_REACH = 1000


def telling_lines(lines: Iterable[str]) -> list[str]:
    """Stripped, and without those that say nothing of their place."""
    return [text for text in map(str.strip, lines) if len(text) >= _SHORTEST_TELLING_LINE]


def opening(hunk: Hunk) -> list[str]:
    return hunk.before[: hunk.leading]


def closing(hunk: Hunk) -> list[str]:
    return hunk.before[len(hunk.before) - hunk.trailing :]


def is_edited_copy(target: Target, hunk: Hunk, stated: int) -> bool:
    """Whether the hunk's context stands where the diff says, around other lines."""
    if not hunk.leading or not hunk.trailing:
        return False
    if sum(len(line.strip()) for line in opening(hunk) + closing(hunk)) < _SHORTEST_TELLING_CONTEXT:
        return False
    reach = range(stated + hunk.leading, stated + len(hunk.before) + MOST_ADDED_LINES + 1)
    return target.holds(opening(hunk), stated) and any(target.holds(closing(hunk), at) for at in reach)


def section_of(target: Target, hunk: Hunk, at: int) -> range:
    """The lines under the same heading as a match."""
    size = max(len(hunk.before), len(hunk.after))
    return range(target.heading_above(at) or 0, target.next_heading(at + size))


def near_copies(target: Target, hunk: Hunk, at: int, stated: int, section: range) -> list[int]:
    """Other places in `section` that have most of the lines of the hunk, which matches at `at`."""
    texts = [line.strip() for line in hunk.before]
    offsets = {text: offset for offset, text in enumerate(texts) if len(text) >= _SHORTEST_TELLING_LINE}
    if len(offsets) < _FEWEST_COMPARED_LINES or any(map(can_be_heading, hunk.before)):
        return []
    own = range(at, at + max(len(hunk.before), len(hunk.after)))
    reach = abs(at - stated) + len(own) + _REACH
    votes: dict[int, set[int]] = defaultdict(set)
    for number in range(max(section.start, stated - reach), min(section.stop, stated + reach)):
        offset = offsets.get(target.lines[number].strip())
        if offset is not None and number not in own:
            for slack in (-1, 0, 1):  # a line may have come or gone
                votes[number - offset + slack].add(offset)
    return sorted(start for start, found in votes.items() if len(found) >= _NEAR_COPY_SHARE * len(offsets))


def is_left_under(target: Target, hunk: Hunk, heading: int, at: int) -> bool:
    """Whether the text under the line `heading` holds most of the hunk, away from the match at `at`."""
    end = min(target.next_heading(heading + 1) + len(hunk.before), len(target.lines))
    own = range(at, at + len(hunk.before))
    found = {target.lines[number].strip() for number in range(heading + 1, end) if number not in own}
    # A hunk that shows the first line of its function is told from its neighbours by that line.
    first_lines = [line.strip() for line in hunk.before[: hunk.leading + 1] if can_be_heading(line)]
    if first_lines and "(" in first_lines[-1] and first_lines[-1] not in found:
        return False
    wanted = set(telling_lines(hunk.before))
    return 2 * len(wanted & found) > len(wanted)
