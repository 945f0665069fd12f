"""Shows the text nearest to a stale anchor, and how it differs."""

from collections import Counter, defaultdict
from difflib import SequenceMatcher

from patchkit.patching.headings import heading_index, is_heading_of

_MOST_LINES = 14
_MOST_COMPARED = 300


def nearest_start(lines: list[str], wanted: list[str], heading: str = "", avoid: tuple[int, ...] = ()) -> int | None:
    """Each line of `wanted` votes for a start; rare lines weigh more, and so does being under `heading`."""
    places = defaultdict(list)
    for index, line in enumerate(lines):
        places[line.strip()].append(index)
    votes: dict[int, float] = defaultdict(float)
    for offset, line in enumerate(wanted[:_MOST_COMPARED]):
        found = places.get(line.strip(), [])
        for index in found if line.strip() and len(found) < 200 else []:
            votes[max(index - offset, 0)] += 1 + 1 / len(found)
    best = [start for start, _ in Counter(votes).most_common(20) if start not in avoid]

    def is_under_heading(start: int) -> bool:
        above = heading_index(lines, start + 1)
        return above is not None and is_heading_of(heading, lines[above])

    return next(filter(is_under_heading, best), best[0] if best else None)


def difference(wanted: list[str], lines: list[str], start: int) -> str:
    wanted = [line.rstrip("\r\n") for line in wanted[:_MOST_COMPARED]]
    first = max(start - 3, 0)
    found = [line.rstrip("\r\n") for line in lines[first : start + len(wanted) + 6]]
    steps = SequenceMatcher(None, wanted, found, autojunk=False).get_opcodes()
    rows: list[str] = []
    for number, (kind, old_start, old_end, new_start, new_end) in enumerate(steps):
        # The window is wider than the hunk, and what sticks out is no difference.
        if number == 0 and kind != "equal":
            new_start = max(new_start, new_end - (old_end - old_start))
        if number == len(steps) - 1 and kind != "equal":
            new_end = min(new_end, new_start + (old_end - old_start))
        if kind != "equal":
            rows += [f"  expected | {line}" for line in wanted[old_start:old_end]]
            rows += [f"  {first + index + 1:>8} | {found[index]}" for index in range(new_start, new_end)]
    if not rows:
        return f"the nearest text, at line {start + 1}, differs at its end or in its final newline"
    only_spacing = "".join("".join(wanted).split()) in "".join("".join(found).split())
    title = f"the nearest text, at line {start + 1}, differs{' only in white space' if only_spacing else ''}:"
    more = [f"  and {len(rows) - _MOST_LINES} more lines"] if len(rows) > _MOST_LINES else []
    return "\n".join([title, *(row[:200] for row in rows[:_MOST_LINES]), *more])
