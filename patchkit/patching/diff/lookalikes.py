"""Signs that a hunk's only match is a twin inside the right definition, such as another `case` of a long switch.

Line numbers are used here to refuse a place, never to choose one.
"""

from collections import defaultdict

from patchkit.patching.headings import can_be_heading, heading_index
from patchkit.patching.model import Hunk
from patchkit.patching.target import Target

_SHARE = 0.7


def is_edited_copy(target: Target, hunk: Hunk, stated: int) -> bool:
    """The hunk's context stands where the diff says, around other lines."""
    opening, closing = hunk.before[: hunk.leading], hunk.before[len(hunk.before) - hunk.trailing :]
    if stated < 0 or not opening or not closing or sum(len(line.strip()) for line in opening + closing) < 20:
        return False
    reach = range(stated + hunk.leading, stated + len(hunk.before) + 3)
    return target.holds(opening, stated) and any(target.holds(closing, at) for at in reach)


def near_copies(target: Target, hunk: Hunk, at: int) -> list[int]:
    """Other places under the same heading as `at` that have most of the hunk's lines."""
    wanted = {line.strip(): offset for offset, line in enumerate(hunk.before) if len(line.strip()) > 3}
    size, lines = max(len(hunk.before), len(hunk.after)), target.lines
    if len(wanted) < 3 or any(map(can_be_heading, hunk.before)):
        return []
    end = next((index for index in range(at + size, len(lines)) if can_be_heading(lines[index])), len(lines))
    votes: dict[int, set[int]] = defaultdict(set)
    for index in range(heading_index(lines, at) or 0, end):
        offset = wanted.get(lines[index].strip())
        if offset is not None and not at <= index < at + size:
            for slack in (-1, 0, 1):
                votes[index - offset + slack].add(offset)
    return sorted(start for start, found in votes.items() if len(found) >= _SHARE * len(wanted))
