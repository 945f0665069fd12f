"""Evidence that upstream has made a hunk's change itself."""

from patchkit.merge import text
from patchkit.merge.alignment import Alignment
from patchkit.merge.hunk import Hunk, Placement, absorbed_at
from patchkit.merge.layout import is_governed_alike
from patchkit.patching.target import plain
from patchkit.syntax.linediff import Change

# In a longer rewrite, a line that reads like the patch's may be there for any reason.
_LONGEST_STRETCH = 400
# Shorter code, such as `return;`, turns up by chance.
_SHORTEST_EVIDENCE = len("return;") + 1


def absorbed(hunk: Hunk, alignment: Alignment) -> Placement | None:
    stretch = alignment.between_kept(hunk.start, hunk.end)
    base = hunk.base.lines[stretch.old_start : stretch.old_end]
    theirs = alignment.theirs.lines[stretch.new_start : stretch.new_end]
    if base == theirs:
        return None
    ours = hunk.applied_within(stretch.old_start, stretch.old_end)
    is_short = max(len(base) - len(hunk.removed), len(theirs) - len(hunk.added)) <= _LONGEST_STRETCH
    if is_short and _reads_the_same(base, ours, theirs, hunk.base.path):
        return absorbed_at(hunk, alignment.theirs, stretch.new_start)
    if hunk.is_deletion and _was_deleted(hunk, alignment, stretch):
        return absorbed_at(hunk, alignment.theirs, stretch.new_start)
    if is_short and not hunk.is_deletion:
        return _among_other_changes(hunk, alignment, stretch)
    return None


def _reads_the_same(base: list[str], ours: list[str], theirs: list[str], path: str) -> bool:
    """By the loosest measure that still sees the patch's change: as code, with the comments, or with the spacing."""
    our_code = text.meaning(ours, path)
    if our_code != text.meaning(base, path):
        return our_code == text.meaning(theirs, path)
    if text.tokens(ours) != text.tokens(base):
        return text.tokens(ours) == text.tokens(theirs)
    return list(map(plain, ours)) == list(map(plain, theirs)) != list(map(plain, base))


def _was_deleted(hunk: Hunk, alignment: Alignment, stretch: Change) -> bool:
    """The lines are gone, and nothing took their place: all that upstream has there descends from other lines."""
    lines = [line for line in range(hunk.start, hunk.end) if hunk.base.squeezed[line]] or range(hunk.start, hunk.end)
    if any(alignment.became(line) is not None for line in lines):
        return False
    descendants = {alignment.became(line) for line in range(stretch.old_start, stretch.old_end)}
    left = [line for line in range(stretch.new_start, stretch.new_end) if alignment.theirs.squeezed[line]]
    if not descendants.issuperset(left):
        return False
    # They may also have been joined to a neighbour.
    return not left or not text.tokens(hunk.removed) or _times_removed(hunk, alignment, stretch) > 0


def _among_other_changes(hunk: Hunk, alignment: Alignment, stretch: Change) -> Placement | None:
    """Upstream gained the added lines, under the same conditions, and lost the removed ones."""
    base, theirs, path = hunk.base, alignment.theirs, hunk.base.path
    if len("".join(text.meaning(hunk.added, path))) < _SHORTEST_EVIDENCE:
        return None
    # A change to comments or layout alone cannot be recognised by its code.
    if text.meaning(hunk.added, path) == text.meaning(hunk.removed, path):
        return None
    found = theirs.find_code(hunk.added, range(stretch.new_start, stretch.new_end))
    if not found or len(found) <= len(base.find_code(hunk.added, range(stretch.old_start, stretch.old_end))):
        return None
    if text.meaning(hunk.removed, path) and _times_removed(hunk, alignment, stretch) <= 0:
        return None
    depth = text.nesting(base.lines[stretch.old_start : hunk.start], path)
    for line in found:
        if text.nesting(theirs.lines[stretch.new_start : line], path) == depth and is_governed_alike(
            hunk, theirs, line
        ):
            return absorbed_at(hunk, theirs, line)
    return None


def _times_removed(hunk: Hunk, alignment: Alignment, stretch: Change) -> int:
    """How much less often upstream has the removed text than the base, apart from what the added lines repeat."""
    removed = text.tokens(hunk.removed)
    before = text.occurrences(removed, text.tokens(hunk.base.lines[stretch.old_start : stretch.old_end]))
    after = text.occurrences(removed, text.tokens(alignment.theirs.lines[stretch.new_start : stretch.new_end]))
    return before - after + text.occurrences(removed, text.tokens(hunk.added))
