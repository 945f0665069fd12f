"""Compares two sequences: patience anchors first, so that a large file costs little."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_LARGEST_EXACT_GAP = 1_000_000


class Change(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def _anchors(old: Sequence[str], new: Sequence[str], gap: Change) -> list[tuple[int, int]]:
    """The longest run, in order, of items that occur once on each side."""
    old_counts, new_counts = (
        Counter(old[gap.old_start : gap.old_end]),
        Counter(new[gap.new_start : gap.new_end]),
    )
    new_at = {new[index]: index for index in range(gap.new_start, gap.new_end)}
    pairs = [
        (index, new_at[old[index]])
        for index in range(gap.old_start, gap.old_end)
        if old_counts[old[index]] == 1 == new_counts[old[index]] and len(old[index].strip()) > 2
    ]
    tops: list[int] = []
    top_pairs: list[int] = []
    previous: list[int] = []
    for number, (_, position) in enumerate(pairs):
        pile = bisect_left(tops, position)
        tops[pile : pile + 1], top_pairs[pile : pile + 1] = [position], [number]
        previous.append(top_pairs[pile - 1] if pile else -1)
    run, number = [], top_pairs[-1] if top_pairs else -1
    while number >= 0:
        run.append(pairs[number])
        number = previous[number]
    return run[::-1]


def compare(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    changes: list[Change] = []
    gaps = [Change(0, len(old), 0, len(new))]
    while gaps:
        old_start, old_end, new_start, new_end = gaps.pop()
        while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
            old_start, new_start = old_start + 1, new_start + 1
        while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
        gap = Change(old_start, old_end, new_start, new_end)
        if old_start == old_end or new_start == new_end:
            changes += [gap] if old_start < old_end or new_start < new_end else []
        elif anchors := _anchors(old, new, gap):
            for old_at, new_at in [*anchors, (old_end, new_end)]:
                if old_start < old_at or new_start < new_at:
                    gaps.append(Change(old_start, old_at, new_start, new_at))
                old_start, new_start = old_at + 1, new_at + 1
        else:
            is_huge = (old_end - old_start) * (new_end - new_start) > _LARGEST_EXACT_GAP
            matcher = SequenceMatcher(None, old[old_start:old_end], new[new_start:new_end], autojunk=is_huge)
            changes += [
                Change(old_start + a, old_start + b, new_start + c, new_start + d)
                for kind, a, b, c, d in matcher.get_opcodes()
                if kind != "equal"
            ]
    return sorted(changes)


def moved_start(changes: list[Change], start: int, end: int) -> int | None:
    """Where the old lines from `start` to `end` are now; None if a change lies among them."""
    shift = 0
    for change in changes:
        if change.old_end <= start:
            shift = change.new_end - change.old_end
        elif change.old_start < end:
            return None
    return start + shift
