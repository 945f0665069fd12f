"""Compares two sequences: patience anchors first, so that a large file costs little."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# difflib is quadratic. Beyond this many pairs of items, it may pass over the most common ones.
_LARGEST_EXACT_GAP = 1_000_000
# A brace or a blank line that happens to be unique says nothing about where it belongs.
_SHORTEST_ANCHOR = 3
# Equal ends are skipped in slices of this length, which Python compares far faster than single items.
_STRIDE = 64


class Change(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def compare(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    return compare_within(old, new, Change(0, len(old), 0, len(new)))


def compare_within(old: Sequence[str], new: Sequence[str], whole: Change) -> list[Change]:
    changes: list[Change] = []
    gaps = [whole]
    while gaps:
        gap = _without_equal_ends(old, new, gaps.pop())
        old_start, old_end, new_start, new_end = gap
        if old_start == old_end and new_start == new_end:
            continue
        if old_start == old_end or new_start == new_end:
            changes.append(gap)
            continue
        pairs = anchors(old, new, gap)
        if not pairs:
            changes += _by_difflib(old, new, gap)
            continue
        for old_at, new_at in [*pairs, (old_end, new_end)]:
            if old[old_start:old_at] != new[new_start:new_at]:
                gaps.append(Change(old_start, old_at, new_start, new_at))
            old_start, new_start = old_at + 1, new_at + 1
    return sorted(changes)


def anchors(old: Sequence[str], new: Sequence[str], gap: Change) -> list[tuple[int, int]]:
    """The longest run, in order, of items that occur once on each side."""
    old_items, new_items = old[gap.old_start : gap.old_end], new[gap.new_start : gap.new_end]
    old_counts, new_counts = Counter(old_items), Counter(new_items)
    new_at = dict(zip(new_items, range(gap.new_start, gap.new_end), strict=True))
    pairs = [
        (index, new_at[item])
        for index, item in enumerate(old_items, gap.old_start)
        if old_counts[item] == 1 == new_counts.get(item) and len(item.strip()) >= _SHORTEST_ANCHOR
    ]
    positions = [position for _, position in pairs]
    if positions == sorted(positions):
        return pairs
    return [pairs[number] for number in _longest_increasing(positions)]


def _longest_increasing(values: list[int]) -> list[int]:
    """Indices into `values`, by patience sorting."""
    tops: list[int] = []
    top_indices = [-1]
    previous: list[int] = []
    for index, value in enumerate(values):
        pile = bisect_left(tops, value)
        previous.append(top_indices[pile])
        if pile == len(tops):
            tops.append(value)
            top_indices.append(index)
        else:
            tops[pile] = value
            top_indices[pile + 1] = index
    run = []
    index = top_indices[-1]
    while index >= 0:
        run.append(index)
        index = previous[index]
    return run[::-1]


def _without_equal_ends(old: Sequence[str], new: Sequence[str], gap: Change) -> Change:
    old_start, old_end, new_start, new_end = gap
    for step in (_STRIDE, 1):
        while old_start + step <= old_end and new_start + step <= new_end:
            if old[old_start : old_start + step] != new[new_start : new_start + step]:
                break
            old_start, new_start = old_start + step, new_start + step
    for step in (_STRIDE, 1):
        while old_start + step <= old_end and new_start + step <= new_end:
            if old[old_end - step : old_end] != new[new_end - step : new_end]:
                break
            old_end, new_end = old_end - step, new_end - step
    return Change(old_start, old_end, new_start, new_end)


def _by_difflib(old: Sequence[str], new: Sequence[str], gap: Change) -> list[Change]:
    old_items, new_items = old[gap.old_start : gap.old_end], new[gap.new_start : gap.new_end]
    is_huge = len(old_items) * len(new_items) > _LARGEST_EXACT_GAP
    return [
        Change(gap.old_start + old_start, gap.old_start + old_end, gap.new_start + new_start, gap.new_start + new_end)
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(
            None, old_items, new_items, autojunk=is_huge
        ).get_opcodes()
        if kind != "equal"
    ]


def moved_start(changes: list[Change], start: int, end: int) -> int | None:
    """Where the old lines from `start` to `end` are now; None if a change lies among them."""
    shift = 0
    for change in changes:
        if change.old_end <= start:
            shift = change.new_end - change.old_end
        elif change.old_start < end:
            return None
    return start + shift
