"""Places a hunk that changes or deletes lines. Each function is one attempt, and may decline."""

import re
from dataclasses import replace

from patchkit.merge import text
from patchkit.merge.alignment import Alignment
from patchkit.merge.hunk import Hunk, Placement, absorbed_at
from patchkit.merge.layout import LAYOUT_CHANGED, put
from patchkit.merge.overlap import add_the_same_thing
from patchkit.merge.token_merge import merge_tokens
from patchkit.results import State
from patchkit.support.files import split_lines
from patchkit.syntax.linediff import Change

# A hunk that grows by more is a rewrite, whose new lines would miss what upstream did to the old ones.
_MOST_GROWTH = 2
# Merging tokens is for a statement or two.
_MOST_LINES = 60


def replace_kept_lines(hunk: Hunk, alignment: Alignment) -> Placement | None:
    place = _descendants(hunk, alignment)
    if place is None or any(alignment.kept(line) is None for line in range(hunk.start, hunk.end)):
        return None
    if _competes_with_neighbours(hunk, alignment, place):
        return None
    return put(hunk, alignment, place.start, place.stop)


def delete_edited_lines(hunk: Hunk, alignment: Alignment) -> Placement | None:
    place = _descendants(hunk, alignment)
    if place is None or not hunk.is_deletion:
        return None
    theirs, path = alignment.theirs.lines[place.start : place.stop], hunk.base.path
    if text.nesting(theirs, path) != text.nesting(hunk.removed, path):
        return None
    return put(hunk, alignment, place.start, place.stop, "upstream edited lines that the patch deletes")


def follow_renames(hunk: Hunk, alignment: Alignment) -> Placement | None:
    """All that upstream did to the lines is to rename things, and the old names are gone from its file."""
    place = _descendants(hunk, alignment) or _successors(hunk, alignment)
    if place is None:
        return None
    was, now = text.tokens(hunk.removed), text.tokens(alignment.theirs.lines[place.start : place.stop])
    if len(was) != len(now):
        return None
    renames = {old: new for old, new in zip(was, now, strict=True) if old != new}
    if not renames or [renames.get(word, word) for word in was] != now:
        return None
    added_words = set(text.tokens(hunk.added))
    for old, new in renames.items():
        if not (old.isidentifier() and new.isidentifier()) or old not in added_words:
            return None
        if re.search(rf"\b{old}\b", alignment.theirs.text) or re.search(rf"\b{new}\b", hunk.base.text):
            return None
    added = [text.TOKEN.sub(lambda word: renames.get(word[0], word[0]), line) for line in hunk.added]
    reason = "upstream renamed " + ", ".join(f"{old} to {new}" for old, new in renames.items())
    return put(replace(hunk, added=added), alignment, place.start, place.stop, reason)


def merge_edited_lines(hunk: Hunk, alignment: Alignment) -> Placement | None:
    place = _descendants(hunk, alignment)
    if place is None:
        return None
    return _merge_tokens(hunk, alignment, Change(hunk.start, hunk.end, place.start, place.stop))


def merge_rewrapped_lines(hunk: Hunk, alignment: Alignment) -> Placement | None:
    """Only where upstream has the same statements: one that it added must be placed as a line, with its scope."""
    stretch = alignment.between_kept(hunk.start, hunk.end)
    was = "".join(hunk.base.lines[stretch.old_start : stretch.old_end])
    now = "".join(alignment.theirs.lines[stretch.new_start : stretch.new_end])
    if any(was.count(mark) != now.count(mark) for mark in ";{}"):
        return None
    return _merge_tokens(hunk, alignment, stretch)


def replace_reformatted_lines(hunk: Hunk, alignment: Alignment) -> Placement | None:
    """Upstream's lines hold the very same tokens, so nothing of theirs is lost with them."""
    place = _successors(hunk, alignment)
    if place is None or text.indent_matters(hunk.base.path):
        return None
    if text.tokens(hunk.removed) != text.tokens(alignment.theirs.lines[place.start : place.stop]):
        return None
    return put(hunk, alignment, place.start, place.stop, LAYOUT_CHANGED)


def _descendants(hunk: Hunk, alignment: Alignment) -> range | None:
    """The lines that the hunk's became, if all are still there with nothing new between them."""
    first = alignment.became(hunk.start)
    if first is None:
        return None
    place = range(first, first + hunk.end - hunk.start)
    if any(alignment.became(line) != now for line, now in enumerate(place, hunk.start)):
        return None
    return place


def _successors(hunk: Hunk, alignment: Alignment) -> range | None:
    """Whatever upstream has between the hunk's two neighbours, if both are still there."""
    stretch = alignment.between_known(hunk.start, hunk.end)
    if (stretch.old_start, stretch.old_end) != (hunk.start, hunk.end):
        return None
    return range(stretch.new_start, stretch.new_end)


def _competes_with_neighbours(hunk: Hunk, alignment: Alignment, place: range) -> bool:
    stretch, theirs = alignment.between_known(hunk.start, hunk.end), alignment.theirs.lines
    return add_the_same_thing(hunk, theirs[stretch.new_start : place.start] + theirs[place.stop : stretch.new_end])


def _merge_tokens(hunk: Hunk, alignment: Alignment, stretch: Change) -> Placement | None:
    base = hunk.base.lines[stretch.old_start : stretch.old_end]
    theirs = alignment.theirs.lines[stretch.new_start : stretch.new_end]
    ours = hunk.applied_within(stretch.old_start, stretch.old_end)
    growth = len(ours) - len(base)
    if not hunk.added or growth > _MOST_GROWTH or max(len(base), len(theirs)) > _MOST_LINES:
        return None
    if growth > 0 and _competes_with_neighbours(hunk, alignment, range(stretch.new_start, stretch.new_end)):
        return None
    if _line_breaks_are_at_risk(base, ours, theirs, hunk.base.path):
        return None
    merged = merge_tokens("".join(base), "".join(ours), "".join(theirs))
    if merged is None:
        return None
    if merged == "".join(theirs):
        return absorbed_at(hunk, alignment.theirs, stretch.new_start)
    reason = "upstream changed other tokens of the same lines"
    if text.tokens(base) == text.tokens(theirs):
        reason = LAYOUT_CHANGED
    lines = split_lines(merged)
    return Placement(hunk, alignment.theirs, stretch.new_start, stretch.new_end, lines, State.MERGED, reason)


def _line_breaks_are_at_risk(base: list[str], ours: list[str], theirs: list[str], path: str) -> bool:
    """Tokens know nothing of the line breaks that end comments and directives, or of Python's indentation."""
    if len(base) == len(ours) == len(theirs):
        return False
    if text.indent_matters(path):
        return True
    return any("//" in line or "#" in line for line in base + ours + theirs)
