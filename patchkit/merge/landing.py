"""Lands one changed run of lines in the new file, given an alignment; or declines."""

from collections import Counter
from dataclasses import dataclass, replace

from patchkit.merge import text
from patchkit.merge.alignment import Alignment, pair_lines
from patchkit.merge.clashes import governs_next_line, is_rival, only_recounts
from patchkit.merge.document import Document
from patchkit.merge.token_merge import merge_tokens
from patchkit.patching.target import plain
from patchkit.results import State
from patchkit.support.files import split_lines
from patchkit.syntax.languages import is_c_file
from patchkit.syntax.linediff import Change

ABSORBED = "upstream has this change"
TOUCHES = "upstream changed the lines next to it"
SAME_SPOT = "upstream added lines at the same spot; check their order"
TOKENS = "upstream changed other tokens of the same lines"
INDENT = "upstream changed its layout"


@dataclass(frozen=True)
class Run:
    """The patch puts `added` in place of the old file's lines from `start` to `end`."""

    start: int
    end: int
    added: list[str]


@dataclass(frozen=True)
class Landing:
    file: Document
    start: int
    end: int
    lines: list[str]
    state: State
    """carried, merged, or retired where upstream has the change already."""
    reason: str = ""
    is_recount: bool = False
    """Upstream made the same change to a count."""


def land(run: Run, alignment: Alignment) -> list[Landing] | None:
    stretch = alignment.around(run.start, run.end)
    if _is_absorbed(run, alignment, stretch):
        at = alignment.became(run.start) if run.end == run.start + 1 else None
        if at is not None and only_recounts(alignment.old.lines[run.start : run.end], run.added):
            return [Landing(alignment.new, at, at, [], State.RETIRED, ABSORBED, is_recount=True)]
        return [Landing(alignment.new, stretch.new_start, stretch.new_start, [], State.RETIRED, ABSORBED)]
    if run.start == run.end:
        landing = _insert(run, alignment)
    else:
        landing = _replace(run, alignment) or _merge_stretch(run, alignment, stretch)
    return [landing] if landing else _land_in_pieces(run, alignment)


def _is_absorbed(run: Run, alignment: Alignment, stretch: Change) -> bool:
    old, path = alignment.old.lines, alignment.old.path
    base, theirs = old[stretch.old_start : stretch.old_end], alignment.new.lines[stretch.new_start : stretch.new_end]
    ours = old[stretch.old_start : run.start] + run.added + old[run.end : stretch.old_end]
    if list(map(plain, ours)) == list(map(plain, theirs)) != list(map(plain, base)):
        return True
    # A change to comments alone is judged with the comments.
    changes_code = text.meaning(base, path) != text.meaning(ours, path)
    before, upstream, removed, added, after = (
        text.meaning(lines, path) if changes_code else text.tokens(lines)
        for lines in (base, theirs, old[run.start : run.end], run.added, ours)
    )
    if before == after or upstream == after:
        return before != after
    if not added:
        return not upstream or (
            all(alignment.became(line) is None for line in range(run.start, run.end))
            and _is_only_deleted(alignment, stretch)
        )
    gains = len("".join(added)) > len("return;") and text.occurrences(added, upstream) > text.occurrences(added, before)
    # At the start of a line, and not under a condition that upstream put around it.
    depth = text.nesting(old[stretch.old_start : run.start], path)
    starts_a_line = not changes_code or any(
        text.meaning(theirs[i:], path)[: len(added)] == added
        and text.nesting(theirs[:i], path) == depth
        and governs_next_line(alignment.new, stretch.new_start + i - 1)
        == governs_next_line(alignment.old, run.start - 1)
        for i in range(min(len(theirs), 200) if gains else 0)
    )
    loses = not removed or text.occurrences(removed, upstream) - text.occurrences(removed, added) < text.occurrences(
        removed, before
    )
    return gains and loses and starts_a_line


def _is_only_deleted(alignment: Alignment, stretch: Change) -> bool:
    """Every line that upstream has there descends from an old one, so nothing replaced the lines that went."""
    descendants = {alignment.became(line) for line in range(stretch.old_start, stretch.old_end)}
    return all(
        line in descendants or not alignment.new.squeezed[line] for line in range(stretch.new_start, stretch.new_end)
    )


def _fitted(lines: list[str], alignment: Alignment, pairs: list[tuple[int, int]], at: int) -> list[str] | None:
    """`lines` with the indentation and line endings that upstream gave their neighbours."""
    old, new = alignment.old, alignment.new
    pairs = [(i, j) for i, j in pairs if i in alignment.old_span and old.squeezed[i] and old.squeezed[i][0] != "#"]
    moves = Counter((text.indent_of(old.lines[i]), text.indent_of(new.lines[j])) for i, j in pairs)
    if any(was != now for was, now in moves):
        shifts = {len(now) - len(was) for was, now in moves}
        known = dict(reversed(list(moves))) | {was: now for was, now in moves if was == now and len(moves) > 1}
        if (
            text.indent_matters(old.path)
            and len(shifts) > 1
            and not all(text.indent_of(x) in known for x in lines if x.strip())
        ):
            return None
        lines = [_indented(line, known, is_c_file(old.path)) for line in lines]
    newline = new.newline_at(at)
    if old.lines and pairs and old.newline_at(pairs[0][0]) != newline:
        lines = [plain(line).replace("\n", newline) for line in lines]
    if lines and not lines[-1].endswith("\n") and at < len(new.lines) - 1:
        lines = [*lines[:-1], lines[-1] + newline]
    return lines


def _indented(line: str, known: dict[str, str], is_c: bool) -> str:
    indent = text.indent_of(line)
    if not line.strip() or (is_c and line[0] == "#"):
        return line
    was = max((was for was in known if indent.startswith(was)), key=len, default=None)
    if was is not None:
        return known[was] + line[len(was) :]
    was, now = min(known.items(), key=lambda pair: len(pair[0]))
    return (now[: max(len(now) - (len(was) - len(indent)), 0)]) + line[len(indent) :]


def _neighbours(run: Run, alignment: Alignment) -> list[tuple[int, int]]:
    """The run's lines and those nearest to it, nearest first, each with the line that it became."""
    lines = [*range(run.start, run.end), run.start - 1, run.end]
    if not any(i in alignment.old_span and alignment.old.squeezed[i] for i in lines):
        lines += [run.start - 2, run.end + 1]
    return [(i, j) for i in lines if i in alignment.old_span and (j := alignment.became(i)) is not None]


def _landing(run: Run, alignment: Alignment, start: int, end: int, reason: str = "") -> Landing | None:
    old, new = alignment.old, alignment.new
    lines = _fitted(run.added, alignment, _neighbours(run, alignment), start)
    if lines is None or (lines and start and not new.lines[start - 1].endswith("\n")):
        return None
    is_insertion = run.start == run.end
    if is_insertion and governs_next_line(old, run.start - 1) != governs_next_line(new, start - 1):
        return None
    before, after = old.keys[max(run.start - 1, 0) : run.end + 1], new.keys[max(start - 1, 0) : end + 1]
    if not reason and before != after:
        reason = INDENT if text.tokens(before) == text.tokens(after) else TOUCHES
    return Landing(new, start, end, lines, State.MERGED if reason else State.CARRIED, reason)


def _insert(run: Run, alignment: Alignment) -> Landing | None:
    above, below = alignment.became(run.start - 1), alignment.became(run.start)
    if above is not None and below == above + 1:
        return _landing(run, alignment, above + 1, above + 1)
    stretch, path = alignment.around(run.start, run.start), alignment.old.path
    theirs = alignment.new.lines[stretch.new_start : stretch.new_end]
    known = text.names(alignment.old.lines[max(run.start - 200, 0) : run.start + 200])
    if is_rival(run.added, theirs, known, alignment.old):
        return None
    if above is not None and below is not None:
        between = alignment.new.lines[above + 1 : below]
        at = _side_to_keep(run, alignment.old, text.nesting(between, path), above + 1, below)
        return None if at is None else _landing(run, alignment, at, at, SAME_SPOT)
    if above is None and below is None:
        return None
    # One neighbour is gone or rewritten. What upstream did there must leave the nesting as it was.
    gone = alignment.old.lines[stretch.old_start : stretch.old_end]
    if text.nesting(gone, path) != text.nesting(theirs, path):
        return None
    anchor = (
        alignment.old.squeezed[run.start - 1 : run.start]
        if above is not None
        else alignment.old.squeezed[run.start : run.start + 1]
    )
    if len(gone) > 8 and len("".join(anchor)) < 4:
        return None  # a lone brace or blank line beside a rewrite shows nothing
    at = above + 1 if above is not None else below or 0
    return _landing(run, alignment, at, at, TOUCHES)


def _side_to_keep(run: Run, old: Document, their_nesting: tuple[int, ...], first: int, last: int) -> int | None:
    """Upstream inserted lines where the patch does: the patch's go first or last."""
    ours = text.nesting(run.added, old.path)
    if any(their_nesting):
        return None
    if any(ours):
        return last if min(ours) >= 0 else first if max(ours) <= 0 else None
    above, below = (
        text.names(old.lines[max(i, 0) : i + 1]) & text.names(run.added) for i in (run.start - 1, run.start)
    )
    return last if len(below) > len(above) else first


def _replace(run: Run, alignment: Alignment) -> Landing | None:
    places = [alignment.became(line) for line in range(run.start, run.end)]
    first = places[0]
    if first is None or places != list(range(first, first + len(places))):
        return None
    if all(line in alignment.kept for line in range(run.start, run.end)):
        is_disputed = _has_rival_beside(run, alignment, first, first + len(places))
        return None if is_disputed else _landing(run, alignment, first, first + len(places))
    return _merge_stretch(run, alignment, Change(run.start, run.end, first, first + len(places)))


def _has_rival_beside(run: Run, alignment: Alignment, first: int, last: int) -> bool:
    stretch, new = alignment.around(run.start, run.end), alignment.new.lines
    beside = new[stretch.new_start : first] + new[last : stretch.new_end]
    return is_rival(run.added, beside, text.names(alignment.old.lines[run.start : run.end]), alignment.old)


def _merge_stretch(run: Run, alignment: Alignment, stretch: Change) -> Landing | None:
    old, new = alignment.old, alignment.new
    base, theirs = old.lines[stretch.old_start : stretch.old_end], new.lines[stretch.new_start : stretch.new_end]
    ours = old.lines[stretch.old_start : run.start] + run.added + old.lines[run.end : stretch.old_end]
    if len(ours) > len(base) and (
        only_recounts(base, theirs) or _has_rival_beside(run, alignment, stretch.new_start, stretch.new_end)
    ):
        return None
    # Tokens know nothing of the line breaks that end comments and directives, or of Python's indentation.
    is_reflowed = len(base) != len(theirs) or len(run.added) != run.end - run.start
    has_line_syntax = text.indent_matters(old.path) or any("//" in line or "#" in line for line in base + ours + theirs)
    merged = (
        None
        if is_reflowed and has_line_syntax and len(base) + len(theirs) > 2
        else merge_tokens(*map("".join, (base, ours, theirs)))
    )
    if merged is None or len(run.added) > run.end - run.start + 2 or not run.added:
        return None
    if merged == "".join(theirs):
        return Landing(new, stretch.new_start, stretch.new_start, [], State.RETIRED, ABSORBED)
    reason = INDENT if text.tokens(base) == text.tokens(theirs) else TOKENS
    return Landing(new, stretch.new_start, stretch.new_end, split_lines(merged), State.MERGED, reason)


def _land_in_pieces(run: Run, alignment: Alignment) -> list[Landing] | None:
    """A run that edits several lines one by one may be cut at those lines."""
    old = alignment.old.lines
    pairs = pair_lines(old, run.added, Change(run.start, run.end, 0, len(run.added)))
    pieces, position, taken = [], run.start, 0
    for line, index in [*sorted(pairs.items()), (run.end, len(run.added))]:
        pieces += [Run(position, line, run.added[taken:index])] * (position < line or taken < index)
        pieces += [Run(line, line + 1, [run.added[index]])] if line < run.end and old[line] != run.added[index] else []
        position, taken = line + 1, index + 1
    if len(pieces) < 2:
        return None
    landings: list[Landing] = []
    for piece in pieces:
        if (landed := land(piece, alignment)) is None:
            return None
        landings += landed
    if any(one.state == State.RETIRED for one in landings) and any(one.reason == SAME_SPOT for one in landings):
        return None  # each side made room for a last item of its own
    return [replace(one, state=State.MERGED, reason=TOUCHES) if one.state == State.CARRIED else one for one in landings]
