"""Upstream may have added a hunk's lines at another place."""

import re

from patchkit.merge import text
from patchkit.merge.document import Scope
from patchkit.merge.hunk import Placed, Placement, absorbed_at
from patchkit.syntax.languages import is_c_file

# Shorter code, such as `break;`, recurs by chance.
_SHORTEST_CODE = len("break;") + 1
# A row of a table that names nothing may be the same by chance too.
_NAMES_SOMETHING = re.compile(r'"[^"]{2,}"|[A-Z]\w*_\w+')


def unless_duplicates(placed: Placed) -> Placed:
    return {hunk: [_unless_duplicate(one) for one in placements] for hunk, placements in placed.items()}


def _unless_duplicate(placement: Placement) -> Placement:
    """Absorbed where the place makes no difference; else kept, with a doubt."""
    hunk, theirs, path = placement.hunk, placement.file, placement.file.path
    if placement.is_absorbed or not hunk.is_insertion:
        return placement
    scope = theirs.scope_of(placement.start, placement.end)
    code = "".join(text.meaning(hunk.added, path))
    if (len(code) < _SHORTEST_CODE and scope is not Scope.TYPE) or not text.is_one_block(hunk.added, path):
        return placement
    region = theirs.region_of(placement.start, placement.end)
    found = theirs.find_code(hunk.added, theirs.span_around(placement.start, placement.end))
    found = [line for line in found if theirs.region_of(line, line) == region]
    if not found or hunk.base.find_code(hunk.added, hunk.base.span_around(hunk.start, hunk.end)):
        return placement

    # Outside functions, a C file's lines mean the same wherever they stand. A script's run in order.
    is_declaration = is_c_file(path) and scope is not Scope.FUNCTION
    if scope is Scope.TABLE and not _NAMES_SOMETHING.search(code):
        is_declaration = False
    for line in found:
        first, last = sorted((placement.start, line))
        if is_declaration and text.is_one_block(theirs.lines[first:last], path):
            return absorbed_at(hunk, theirs, line, "upstream added the same lines")
    return placement.merged_because(
        f"upstream added the same lines near line {found[0] + 1}; check that both are wanted"
    )
