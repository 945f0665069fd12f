"""Which line of theirs each line of the base became."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

from patchkit.merge import text
from patchkit.merge.document import Document
from patchkit.syntax.linediff import Change, anchors, compare_within

# A replaced block with more pairs of lines than this was rewritten, not edited.
_MOST_PAIRS = 10_000
_CLOSER = re.compile(r"\s*([})\]]|\*/|#\s*(endif|el)|end\w*\s*\(|else\b)")


class Alignment:
    """Of a span of the base with a span of theirs. Spacing is ignored.

    Lines that are unique on both sides pin it down. The gaps between them are compared only when asked about.
    """

    def __init__(self, base: Document, theirs: Document, base_span: range, their_span: range) -> None:
        self.base, self.theirs = base, theirs
        self.base_span, self.their_span = base_span, their_span
        whole = Change(base_span.start, base_span.stop, their_span.start, their_span.stop)
        self._anchors = [
            (base_span.start - 1, their_span.start - 1),
            *anchors(base.squeezed, theirs.squeezed, whole),
            (base_span.stop, their_span.stop),
        ]
        self._kept = dict(self._anchors)
        self._changed: dict[int, Change] = {}
        self._edited: dict[Change, dict[int, int]] = {}

    def kept(self, line: int) -> int | None:
        """Where a line is that upstream left alone. The lines just beyond the spans' ends map to each other."""
        if line in self.base_span and line not in self._kept and line not in self._changed:
            self._compare_gap(line)
        return self._kept.get(line)

    def became(self, line: int) -> int | None:
        """Like `kept`, but also for a line that upstream edited."""
        kept = self.kept(line)
        if kept is not None or line not in self.base_span:
            return kept
        change = self._changed[line]
        if change not in self._edited:
            self._edited[change] = pair_lines(self.base.lines, self.theirs.lines, change)
        return self._edited[change].get(line)

    def between_kept(self, start: int, end: int) -> Change:
        """The smallest stretch that holds those lines of the base, and lies between lines that upstream kept."""
        return self._between(start, end, self.kept)

    def between_known(self, start: int, end: int) -> Change:
        """The same, but a line that upstream edited ends the stretch too."""
        return self._between(start, end, self.became)

    def _between(self, start: int, end: int, place_of: Callable[[int], int | None]) -> Change:
        start, end = max(start, self.base_span.start), min(end, self.base_span.stop)
        while (above := place_of(start - 1)) is None:
            start = self._past(start - 1, place_of).start
        while (below := place_of(end)) is None:
            end = self._past(end, place_of).stop
        return Change(start, end, above + 1, below)

    def _past(self, line: int, place_of: Callable[[int], int | None]) -> range:
        """The lines around one with no place that are sure to have none either."""
        change = self._changed[line]
        if place_of == self.kept or not self._edited[change]:
            return range(change.old_start, change.old_end)
        return range(line, line + 1)

    def _compare_gap(self, line: int) -> None:
        after = bisect_left(self._anchors, (line, 0))
        (old_above, new_above), (old_end, new_end) = self._anchors[after - 1 : after + 1]
        gap = Change(old_above + 1, old_end, new_above + 1, new_end)
        changes = compare_within(self.base.squeezed, self.theirs.squeezed, gap)
        old, new = gap.old_start, gap.new_start
        for change in [*slide(changes, self.base.lines, self.theirs.lines, gap), Change(old_end, old_end, new_end, 0)]:
            self._kept.update(zip(range(old, change.old_start), range(new, change.new_start), strict=True))
            self._changed.update(dict.fromkeys(range(change.old_start, change.old_end), change))
            old, new = change.old_end, change.new_end


def slide(changes: list[Change], old: Sequence[str], new: Sequence[str], gap: Change) -> list[Change]:
    """Moves each added or removed block to where it is whole.

    A block that ends like its neighbour can be cut at several places. Two sides that add a `case` each, and cut it
    differently, would otherwise be spliced into each other.
    """
    slid: list[Change] = []
    for number, change in enumerate(changes):
        # One kept line stays between two changes.
        top = slid[-1].old_end + 1 if slid else gap.old_start
        bottom = changes[number + 1].old_start - 1 if number + 1 < len(changes) else gap.old_end
        shifts = range(top - change.old_start, bottom - change.old_end + 1)
        shift = 0
        if change.old_start == change.old_end:
            shift = _best_shift(new, change.new_start, change.new_end, shifts)
        elif change.new_start == change.new_end:
            shift = _best_shift(old, change.old_start, change.old_end, shifts)
        slid.append(Change(*(position + shift for position in change)))
    return slid


def _best_shift(lines: Sequence[str], start: int, end: int, allowed: range) -> int:
    lowest = highest = 0
    while lowest - 1 in allowed and lines[start + lowest - 1] == lines[end + lowest - 1]:
        lowest -= 1
    while highest + 1 in allowed and lines[start + highest] == lines[end + highest]:
        highest += 1

    def awkwardness(shift: int) -> tuple[bool, int, bool, int]:
        first = start + shift
        follows_code = first > 0 and bool(lines[first - 1].strip())
        while first < end + shift - 1 and not lines[first].strip():
            first += 1
        return bool(_CLOSER.match(lines[first])), len(text.indent_of(lines[first])), follows_code, -shift

    return min(range(lowest, highest + 1), key=awkwardness)


def pair_lines(old: Sequence[str], new: Sequence[str], change: Change) -> dict[int, int]:
    """Within a replaced block: the lines that are clearly edited versions of each other, in order."""
    old_lines, new_lines = range(change.old_start, change.old_end), range(change.new_start, change.new_end)
    if len(old_lines) * len(new_lines) > _MOST_PAIRS:
        return {}
    by_score = _alike_pairs(old, new, old_lines, new_lines)
    pairs: dict[int, int] = {}

    def keeps_order(old_line: int, new_line: int) -> bool:
        return all((old_line - one) * (new_line - other) > 0 for one, other in pairs.items())

    for score in sorted(by_score, reverse=True):
        tied = by_score[score]
        for old_line, new_line in tied:
            if not keeps_order(old_line, new_line):
                continue
            is_in_step = len(old_lines) == len(new_lines) and old_line - old_lines.start == new_line - new_lines.start
            alternatives = (pair for pair in tied if (pair[0] == old_line) != (pair[1] == new_line))
            if is_in_step or not any(keeps_order(*pair) for pair in alternatives):
                pairs[old_line] = new_line
    return pairs


def _alike_pairs(
    old: Sequence[str], new: Sequence[str], old_lines: range, new_lines: range
) -> dict[float, list[tuple[int, int]]]:
    new_tokens = {index: text.tokens([new[index]]) for index in new_lines}
    new_sizes = {index: sum(map(len, found)) for index, found in new_tokens.items()}
    new_sets = {index: set(found) for index, found in new_tokens.items()}
    by_score: dict[float, list[tuple[int, int]]] = {}
    for old_line in old_lines:
        words = text.tokens([old[old_line]])
        size = sum(map(len, words))
        for new_line in new_lines:
            # What the two share in any order bounds their likeness, and is far cheaper to find.
            shared = sum(map(len, filter(new_sets[new_line].__contains__, words)))
            if 2 * shared < text.ALIKE * (size + new_sizes[new_line]):
                continue
            score = text.likeness(words, new_tokens[new_line])
            if score >= text.ALIKE:
                by_score.setdefault(score, []).append((old_line, new_line))
    return by_score
