"""Finds a patch's new calls of a function that upstream has since begun to call in another way.

The definition may be in any file. Upstream's own calls beside the hunk show the change without it.
"""

import re
from collections.abc import Iterator

from patchkit.merge import text
from patchkit.merge.document import Document
from patchkit.merge.hunk import Placement
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.languages import is_c_file

_CALLED = re.compile(r"\b([a-z]\w*_\w+)\s*\(")
_LEAST_CALLS = 3
"""With fewer in the base, upstream may only have removed the callers that are like the patch's."""
_LONGEST_CALL = 12  # lines


def outdated_call(placement: Placement) -> str | None:
    base, theirs = placement.hunk.base, placement.file
    if placement.is_absorbed or theirs.path != base.path or not is_c_file(base.path):
        return None
    code = text.code_of(placement.lines, base.path)
    for name, count in dict.fromkeys(_calls(code)):
        # Most functions are called as before, which their first few calls show.
        if not base.mentions(name) or any(found == count for found in _counts(theirs, name)):
            continue
        before, now = list(_counts(base, name)), list(_counts(theirs, name))
        if before.count(count) < _LEAST_CALLS:
            continue
        if now:
            return f"upstream now calls {name} with {now[0]} arguments, and these lines give it {count}"
        if name not in theirs.text:
            return f"upstream no longer calls {name}, which these lines do"
    return None


def _calls(code: str) -> Iterator[tuple[str, int]]:
    for found in _CALLED.finditer(code):
        if call := call_arguments(code, found.end(1)):
            yield found[1], len(call[0])


def _counts(file: Document, name: str) -> Iterator[int]:
    """Of the arguments of each call in the file."""
    for line in file.lines_with(name, file.span):
        code = text.code_of(file.lines[line : line + _LONGEST_CALL], file.path)
        found = re.match(rf"[^\n]*?\b{name}\b", code)
        if found and (call := call_arguments(code, found.end())):
            yield len(call[0])
