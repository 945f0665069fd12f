"""Words the reason why a hunk has no place: the text nearest to it and how that differs, or its many matches."""

from bisect import bisect_left
from collections import defaultdict
from difflib import SequenceMatcher

from patchkit.patching.diff.matches import Matches, has
from patchkit.patching.headings import as_heading, is_heading_of
from patchkit.patching.model import Hunk
from patchkit.patching.target import Target

# What fits a terminal beside the other results.
_MOST_ROWS = 14
_MOST_PLACES = 10
_WIDEST_ROW = 200
# These keep the work for each hunk from growing with the hunk or the file.
_MOST_COMPARED_LINES = 300
_MOST_VOTES_OF_A_LINE = 200
_MOST_CANDIDATES = 20
# The file's text may start earlier than the votes say, and be longer than the hunk.
_LINES_BEFORE = 3
_LINES_AFTER = 6


def where(target: Target, at: int) -> str:
    above = target.heading_above(at)
    if above is None:
        return f"line {at + 1}"
    return f"line {at + 1} (under `{as_heading(target.lines[above])}`)"


def list_matches(target: Target, matches: Matches) -> str:
    rows = [f"it matches in {len(matches.places)} places:"]
    for at in matches.places[:_MOST_PLACES]:
        note = ", already changed" if has(matches.done, at) else ""
        rows.append(f"  {where(target, at)}{note}")
    return "\n".join(rows)


def explain_stale(target: Target, hunk: Hunk, lookalikes: list[int]) -> tuple[int, str]:
    """The line to point at, and the message. `lookalikes` are its matches in other definitions."""
    if not hunk.before:
        return hunk.old_start, "it has no context, and this file is not the one it was cut from"
    start = _nearest_start(target, hunk, lookalikes)
    if not lookalikes:
        if start is None:
            return hunk.old_start, "none of its lines is in the file"
        return start, difference(hunk.before, target.lines, start)
    message = f"it was cut from `{hunk.heading}`, but matches only at {where(target, lookalikes[0])}"
    if start is None or not target.lines_headed(hunk.heading):
        return lookalikes[0], message
    return start, f"{message}\n{difference(hunk.before, target.lines, start)}"


def _nearest_start(target: Target, hunk: Hunk, lookalikes: list[int]) -> int | None:
    """Each line of the hunk votes for a start. Rare lines weigh more, and a start under the heading wins."""
    expected = _expected_start(target, hunk)
    votes: dict[int, float] = defaultdict(float)
    for offset, line in enumerate(hunk.before[:_MOST_COMPARED_LINES]):
        places = target.places_by_text.get(line.strip(), [])
        if not line.strip() or not places:
            continue
        weight = 1 + 1 / len(places)
        for place in _nearest(places, expected + offset):
            votes[max(place - offset, 0)] += weight
    others = [start for start in votes if not has(lookalikes, start)]
    candidates = sorted(others, key=lambda start: (-votes[start], abs(start - expected)))[:_MOST_CANDIDATES]
    for start in candidates:
        above = target.heading_above(start + 1)
        if above is not None and is_heading_of(hunk.heading, target.lines[above]):
            return start
    return candidates[0] if candidates else None


def _expected_start(target: Target, hunk: Hunk) -> int:
    """The hunk's own line, unless its definition has moved away from there."""
    headings = target.lines_headed(hunk.heading)
    if not headings or target.heading_above(hunk.old_start) in headings:
        return hunk.old_start
    return min(headings, key=lambda line: abs(line - hunk.old_start))


def _nearest(places: list[int], line: int) -> list[int]:
    """Of a line that the file is full of, only the places around `line`."""
    if len(places) <= _MOST_VOTES_OF_A_LINE:
        return places
    middle = bisect_left(places, line)
    return places[max(middle - _MOST_CANDIDATES // 2, 0) : middle + _MOST_CANDIDATES // 2]


def difference(wanted: list[str], lines: list[str], start: int) -> str:
    wanted = [line.rstrip("\r\n") for line in wanted[:_MOST_COMPARED_LINES]]
    first = max(start - _LINES_BEFORE, 0)
    found = [line.rstrip("\r\n") for line in lines[first : start + len(wanted) + _LINES_AFTER]]
    rows = _differing_rows(wanted, found, first)
    title = f"the nearest text, at line {start + 1}, differs"
    if not rows:
        return f"{title} at its end or in its final newline"
    if _without_space(wanted) in _without_space(found):
        title += " only in white space"
    shown = [row[:_WIDEST_ROW] for row in rows[:_MOST_ROWS]]
    if len(rows) > _MOST_ROWS:
        shown.append(f"  and {len(rows) - _MOST_ROWS} more lines")
    return "\n".join([f"{title}:", *shown])


def _differing_rows(wanted: list[str], found: list[str], first: int) -> list[str]:
    """`found` starts on the file's line `first`."""
    steps = SequenceMatcher(None, wanted, found, autojunk=False).get_opcodes()
    rows = []
    for number, (kind, old_start, old_end, new_start, new_end) in enumerate(steps):
        if kind == "equal":
            continue
        # The window is wider than the hunk, and what sticks out is no difference.
        if number == 0:
            new_start = max(new_start, new_end - (old_end - old_start))
        if number == len(steps) - 1:
            new_end = min(new_end, new_start + (old_end - old_start))
        rows += [f"  expected | {line}" for line in wanted[old_start:old_end]]
        rows += [f"  {first + index + 1:>8} | {found[index]}" for index in range(new_start, new_end)]
    return rows


def _without_space(lines: list[str]) -> str:
    return "".join("".join(lines).split())
