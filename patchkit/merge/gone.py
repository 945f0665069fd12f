"""Tells code that upstream removed from code that it only moved."""

from collections import Counter

from patchkit.merge import text
from patchkit.merge.document import Document
from patchkit.merge.hunk import Hunk, Placement
from patchkit.merge.moves import TELLING_LENGTH, Moves, longest_lines, unique_lines_near

# A shorter line may turn up in another file by chance.
_DISTINCTIVE_LENGTH = 25
_MOST_CLUES = 6
# New files share some boilerplate with a removed one, without being its successors.
_BOILERPLATE_SHARE = 0.25
_BRACES_ONLY = len("});")


def deleted_lines_survive(placement: Placement, moves: Moves) -> bool:
    """Whether lines that left their place are still in upstream's file, or have arrived in another."""
    hunk, theirs = placement.hunk, placement.file
    base = hunk.base
    deleted = [line for line in base.squeezed[hunk.start : hunk.end] if line]
    if len("".join(deleted)) <= _BRACES_ONLY:
        return False
    was, now = base.span_around(hunk.start, hunk.end), theirs.span_around(placement.start, placement.end)
    if (was == base.span) == (now == theirs.span) and _count(deleted, theirs, now) >= _count(deleted, base, was):
        return True
    # Further away, only a line that stood nowhere else is surely the same one.
    telling = Counter(line for line in deleted if len(line) >= TELLING_LENGTH)
    own = {line for line, count in telling.items() if base.counts[line] == count}
    if not own.isdisjoint(theirs.counts):
        return True
    clues = [line.strip() for line in hunk.removed if text.squeeze(line) in own]
    clues = [clue for clue in clues if len(clue) >= _DISTINCTIVE_LENGTH][:_MOST_CLUES]
    return bool(clues) and 2 * len(moves.arrivals(base, clues)) >= len(clues)


def is_gone_with_its_file(hunk: Hunk, moves: Moves) -> bool:
    """Upstream removed the file, and neither it nor the code around the hunk lives on elsewhere."""
    base, region = hunk.base, hunk.region
    if moves.has_new_namesake(base):
        return False
    if region and moves.arrivals(base, [region.name.rpartition("::")[2]]):
        return False
    near = [base.lines[line].strip() for line in unique_lines_near(hunk)]
    for clues in (near, longest_lines(base)):
        telling = [clue for clue in clues if len(clue) >= TELLING_LENGTH]
        if len(moves.arrivals(base, telling)) > _BOILERPLATE_SHARE * len(telling):
            return False
    return True


def _count(lines: list[str], file: Document, span: range) -> int:
    return text.occurrences(lines, [line for line in file.squeezed[span.start : span.stop] if line])
