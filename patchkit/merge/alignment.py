"""Which line of the new file each line of the old one became."""

from functools import cached_property

from patchkit.merge.document import Document
from patchkit.merge.text import likeness, tokens
from patchkit.syntax.linediff import Change, compare

_ALIKE = 0.6
_MOST_PAIRS = 10_000


class Alignment:
    """Of `old[old_span]` with `new[new_span]`. Spacing is ignored."""

    def __init__(
        self, old: Document, new: Document, old_span: range | None = None, new_span: range | None = None
    ) -> None:
        self.old, self.new = old, new
        self.old_span, self.new_span = old_span or range(len(old.lines)), new_span or range(len(new.lines))
        a, b = self.old_span.start, self.new_span.start
        found = compare(old.squeezed[a : self.old_span.stop], new.squeezed[b : self.new_span.stop])
        self.changes = [Change(c.old_start + a, c.old_end + a, c.new_start + b, c.new_end + b) for c in found]
        self._paired: dict[Change, dict[int, int]] = {}

    @cached_property
    def kept(self) -> dict[int, int]:
        """The lines that upstream left alone."""
        kept: dict[int, int] = {}
        old, new = self.old_span.start, self.new_span.start
        for change in [*self.changes, Change(self.old_span.stop, 0, 0, 0)]:
            kept.update(zip(range(old, change.old_start), range(new, new + change.old_start - old), strict=True))
            old, new = change.old_end, change.new_end
        return kept

    def became(self, line: int) -> int | None:
        """Like `kept`, but also for a line that upstream edited. The lines beyond the ends map to each other."""
        if line in self.kept:
            return self.kept[line]
        if line not in self.old_span:
            return self.new_span.start - 1 if line < self.old_span.start else self.new_span.stop
        change = next(change for change in self.changes if change.old_start <= line < change.old_end)
        if change not in self._paired:
            self._paired[change] = pair_lines(self.old.lines, self.new.lines, change)
        return self._paired[change].get(line)

    def around(self, start: int, end: int) -> Change:
        """The smallest stretch that holds those old lines and lies between lines that upstream kept."""
        while start > self.old_span.start and start - 1 not in self.kept:
            start -= 1
        while end < self.old_span.stop and end not in self.kept:
            end += 1
        return Change(
            start, end, self.kept.get(start - 1, self.new_span.start - 1) + 1, self.kept.get(end, self.new_span.stop)
        )


def pair_lines(old: list[str], new: list[str], change: Change) -> dict[int, int]:
    """Within a replaced block: the lines that are clearly edited versions of each other, in order."""
    old_lines, new_lines = range(change.old_start, change.old_end), range(change.new_start, change.new_end)
    if len(old_lines) * len(new_lines) > _MOST_PAIRS:
        return {}
    old_words, new_words = (
        {i: tokens(lines[i : i + 1]) for i in span} for lines, span in ((old, old_lines), (new, new_lines))
    )
    scores = {
        (i, j): score
        for i in old_lines
        for j in new_lines
        if not set(old_words[i]).isdisjoint(new_words[j]) and (score := likeness(old_words[i], new_words[j])) >= _ALIKE
    }
    pairs: dict[int, int] = {}
    for (i, j), score in sorted(scores.items(), key=lambda item: -item[1]):

        def fits(a: int, b: int) -> bool:
            return all((a - c) * (b - d) > 0 for c, d in pairs.items())

        rivals = [(a, b) for (a, b), other in scores.items() if other == score and (a == i) != (b == j) and fits(a, b)]
        is_in_step = len(old_lines) == len(new_lines) and i - change.old_start == j - change.new_start
        if fits(i, j) and (not rivals or is_in_step):
            pairs[i] = j
    return pairs
