"""Fits a hunk's lines into upstream's file: its indentation, its line endings, and what governs the spot."""

from patchkit.merge import text
from patchkit.merge.alignment import Alignment
from patchkit.merge.document import Document
from patchkit.merge.hunk import Hunk, Placement
from patchkit.patching.target import plain
from patchkit.results import State
from patchkit.syntax.languages import is_c_file

NEIGHBOURS_CHANGED = "upstream changed the lines next to it"
LAYOUT_CHANGED = "upstream changed its layout"


def is_governed_alike(hunk: Hunk, theirs: Document, line: int) -> bool:
    """A line below a backslash or a braceless `if` means something else than it does on its own."""
    was, now = hunk.base.line_at(hunk.start - 1), theirs.line_at(line - 1)
    if text.continues_macro(was) != text.continues_macro(now):
        return False
    return text.is_braceless_head(was, theirs.path) == text.is_braceless_head(now, theirs.path)


def put(hunk: Hunk, alignment: Alignment, start: int, end: int, reason: str = "") -> Placement | None:
    """The hunk's lines in place of theirs from `start` to `end`; carried if nothing there or next to it changed."""
    base, theirs = hunk.base, alignment.theirs
    lines = _indented_anew(hunk, alignment, range(start, end))
    if lines is None:
        return None
    # They would be glued to a last line that has no line ending.
    if lines and start > 0 and not theirs.lines[start - 1].endswith("\n"):
        return None
    # More lines or fewer would change what a braceless `if` or a backslash above them governs.
    is_one_for_one = len(lines) == end - start
    if not is_one_for_one and not is_governed_alike(hunk, theirs, start):
        return None
    newline = theirs.newline_at(start)
    if base.lines and base.newline_at(hunk.start) != newline:
        lines = [plain(line).replace("\n", newline) for line in lines]
    if lines and not lines[-1].endswith("\n") and end < len(theirs.lines):
        lines = [*lines[:-1], lines[-1] + newline]

    was, now = base.keys[max(hunk.start - 1, 0) : hunk.end + 1], theirs.keys[max(start - 1, 0) : end + 1]
    if not reason and was == now:
        return Placement(hunk, theirs, start, end, lines, State.CARRIED)
    if not reason:
        reason = LAYOUT_CHANGED if text.tokens(was) == text.tokens(now) else NEIGHBOURS_CHANGED
    return Placement(hunk, theirs, start, end, lines, State.MERGED, reason)


def _indented_anew(hunk: Hunk, alignment: Alignment, place: range) -> list[str] | None:
    """The added lines, indented as upstream indented their neighbours. None where a guess could change the meaning."""
    changes = _indent_changes(hunk, alignment, place)
    if all(was == now for was, now in changes):
        return hunk.added
    # The nearest line decides, but an indentation that upstream kept anywhere here is kept.
    known = dict(reversed(changes)) | {was: now for was, now in changes if was == now}
    if text.indent_matters(hunk.base.path):
        is_one_shift = len({len(now) - len(was) for was, now in changes}) == 1
        if not is_one_shift and any(text.indent_of(line) not in known for line in hunk.added if line.strip()):
            return None
    return [_reindented(line, known, hunk.base.path) for line in hunk.added]


def _indent_changes(hunk: Hunk, alignment: Alignment, place: range) -> list[tuple[str, str]]:
    """What became of the indentation of the hunk's own lines, and then of those nearest to it."""
    base = hunk.base
    lines = [*range(hunk.start, hunk.end), hunk.start - 1, hunk.end]
    if not any(base.line_at(line).strip() for line in lines):
        lines += [hunk.start - 2, hunk.end + 1]
    changes = []
    for line in lines:
        # Blank lines and directives are not indented with the code.
        if line not in alignment.base_span or base.squeezed[line][:1] in ("", "#"):
            continue
        now = alignment.became(line)
        if now is None:
            continue
        between = alignment.theirs.lines[place.stop : now] + alignment.theirs.lines[now + 1 : place.start]
        # A neighbour that upstream put into a new block says nothing about the indentation outside it.
        if text.nesting(between, base.path) == text.BALANCED:
            changes.append((text.indent_of(base.lines[line]), text.indent_of(alignment.theirs.lines[now])))
    return changes


def _reindented(line: str, known: dict[str, str], path: str) -> str:
    if not line.strip() or (is_c_file(path) and line.startswith("#")):
        return line
    indent = text.indent_of(line)
    outer = [was for was in known if indent.startswith(was)]
    if outer:
        was = max(outer, key=len)
        return known[was] + line[len(was) :]
    # It stands further left than any neighbour, and stays as much further left.
    was = min(known, key=len)
    width = max(len(known[was]) - (len(was) - len(indent)), 0)
    return known[was][:width] + line[len(indent) :]
