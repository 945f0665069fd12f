"""Checks the definitions that a patch moves or replaces.

A diff may show that as one function turning into another. Upstream's edits to the first then end up in the second.
"""

from collections import Counter
from collections.abc import Iterator

from patchkit.merge import markers, text
from patchkit.merge.cascade import Versions
from patchkit.merge.document import Document, Region
from patchkit.merge.hunk import Hunk, Placed

# A function under a new name is the same one if it keeps this share of its lines, as a file is for git.
_RENAMED_SHARE = 0.5


def displacing_hunks(placed: Placed, versions: Versions) -> Iterator[Hunk]:
    """Those that would part a definition from what upstream did to it."""
    theirs = versions.theirs
    if theirs is None:
        return
    placements = [one for found in placed.values() for one in found if one.file.path == theirs.path]
    displaced = [region for hunk in placed for region in _displaced_by(hunk, versions.ours)]
    if not displaced or not placements:
        return
    result = Document(theirs.path, markers.write(markers.in_order(placements))[0])
    for region in displaced:
        if not _keeps_their_edits(region.name, versions.base, versions.ours, theirs, result):
            yield from (hunk for hunk in placed if hunk.start < region.end and region.start < hunk.end)


def _displaced_by(hunk: Hunk, ours: Document) -> Iterator[Region]:
    """The definitions whose first line the hunk removes, other than to edit that line or to rename them."""
    base = hunk.base
    for region in base.regions_starting_in(hunk.start, hunk.end):
        successors = ours.regions_starting_in(hunk.our_start, hunk.our_end)
        if any(other.name == region.name for other in successors):
            continue
        if hunk.is_deletion and region.end <= hunk.end and not ours.regions_named(region.name):
            continue  # simply deleted
        lines = lines_of(base, [region])
        new_ones = [other for other in successors if not base.regions_named(other.name)]
        is_renamed = any((lines & lines_of(ours, [new])).total() >= _RENAMED_SHARE * lines.total() for new in new_ones)
        if not is_renamed or ours.regions_named(region.name):
            yield region


def _keeps_their_edits(name: str, base: Document, ours: Document, theirs: Document, result: Document) -> bool:
    was, our_lines, their_lines, merged = (
        lines_of(side, side.regions_named(name)) for side in (base, ours, theirs, result)
    )
    gained, lost = their_lines - was, was - their_lines
    if our_lines and their_lines:
        return gained <= merged and all(merged[line] < our_lines[line] for line in lost if our_lines[line])
    if our_lines:
        return False  # the patch moves what upstream removed or moved itself
    # The patch removes it, so nothing that upstream put into it may be left behind.
    return not any(result.counts[line] >= theirs.counts[line] for line in gained if text.names([line]))


def lines_of(file: Document, regions: list[Region]) -> Counter[str]:
    return Counter(line for region in regions for line in file.squeezed[region.start : region.end] if line)
