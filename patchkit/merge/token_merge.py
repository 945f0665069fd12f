"""A three-way merge of tokens, for a patch and an upstream edit to the same lines."""

from difflib import SequenceMatcher

from patchkit.merge.text import TOKEN, likeness
from patchkit.syntax.linediff import Change

_MOST_TOKENS = 1500
_ALIKE = 0.6


def _changes(old: list[str], new: list[str]) -> list[Change]:
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [Change(*step[1:]) for step in steps if step[0] != "equal"]


def _collide(one: Change, other: Change) -> bool:
    """Changes with no kept token between them count as one edit: `a + b` into `a - b` and `a + -b`, say."""
    is_insertion = one.old_start == one.old_end or other.old_start == other.old_end
    if is_insertion or one.new_start == one.new_end or other.new_start == other.new_end:
        return one.old_start <= other.old_end and other.old_start <= one.old_end
    return one.old_start < other.old_end and other.old_start < one.old_end


def merge_tokens(base: str, ours: str, theirs: str) -> str | None:
    """`theirs`, in its own layout, with the edits that `ours` made. None where the two edit the same tokens."""
    found = [list(TOKEN.finditer(text)) for text in (base, ours, theirs)]
    base_words, our_words, their_words = ([token[0] for token in side] for side in found)
    if not all(found) or max(map(len, found)) > _MOST_TOKENS or base_words == our_words:
        return None
    their_changes = _changes(base_words, their_words)
    is_edited = likeness(base_words, their_words) >= _ALIKE or len(their_changes) == 1
    if not is_edited:
        return None
    our_ends, their_ends = ([0, *(token.end() for token in side)] for side in found[1:])
    result = theirs
    for change in reversed(_changes(base_words, our_words)):
        met = [other for other in their_changes if _collide(change, other)]
        added = our_words[change.new_start : change.new_end]
        if [(other[:2], their_words[other.new_start : other.new_end]) for other in met] == [(change[:2], added)]:
            continue  # upstream made this very edit
        if met:
            return None
        shift = sum(
            c.new_end - c.new_start - (c.old_end - c.old_start) for c in their_changes if c.old_end <= change.old_start
        )
        first, last = change.old_start + shift, change.old_end + shift
        if added and (last > first or first == 0):
            # Upstream's spacing before the tokens stays.
            start = found[2][first].start()
            stop = found[1][change.new_end].start() if last == first else our_ends[change.new_end]
            result = (
                result[:start]
                + ours[found[1][change.new_start].start() : stop]
                + result[max(their_ends[last], start) :]
            )
        elif first == 0 and last < len(their_words):
            result = result[: found[2][0].start()] + result[found[2][last].start() :]
        else:
            inserted = ours[our_ends[change.new_start] : our_ends[change.new_end]]
            result = result[: their_ends[first]] + inserted + result[their_ends[last] :]
    return result
