"""A three-way merge of tokens, for a patch and an upstream edit to the same lines."""

from difflib import SequenceMatcher

from patchkit.merge.text import ALIKE, TOKEN, likeness
from patchkit.syntax.linediff import Change

# difflib is quadratic.
_MOST_TOKENS = 1500


class _Tokens:
    def __init__(self, text: str) -> None:
        found = list(TOKEN.finditer(text))
        self.text = text
        self.words = [token[0] for token in found]
        self.starts = [*(token.start() for token in found), len(text)]
        self.ends_before = [0, *(token.end() for token in found)]
        """For each token, where the one before it ends."""


def merge_tokens(base_text: str, our_text: str, their_text: str) -> str | None:
    """Theirs, in its own layout, with the edits that ours made. None where the two edit the same tokens."""
    base, ours, theirs = _Tokens(base_text), _Tokens(our_text), _Tokens(their_text)
    if not all(0 < len(side.words) <= _MOST_TOKENS for side in (base, ours, theirs)) or base.words == ours.words:
        return None
    our_changes, their_changes = _changes(base, ours), _changes(base, theirs)
    if _is_rewrite(base, ours, our_changes) or _is_rewrite(base, theirs, their_changes):
        return None
    merged = their_text
    # From the end, so that the offsets of the earlier tokens stay true.
    for change in reversed(our_changes):
        met = [other for other in their_changes if _collide(change, other)]
        if [_edit(other, theirs) for other in met] == [_edit(change, ours)]:
            continue
        if met:
            return None
        shift = 0
        for other in their_changes:
            if other.old_end <= change.old_start:
                shift = other.new_end - other.old_end
        start, end, inserted = _splice(ours, change, theirs, change.old_start + shift, change.old_end + shift)
        merged = merged[:start] + inserted + merged[end:]
    return merged


def _changes(old: _Tokens, new: _Tokens) -> list[Change]:
    steps = SequenceMatcher(None, old.words, new.words, autojunk=False).get_opcodes()
    return [Change(*step[1:]) for step in steps if step[0] != "equal"]


def _is_rewrite(base: _Tokens, side: _Tokens, changes: list[Change]) -> bool:
    """The few tokens that a rewrite has in common with the base are no place for the other side's edits."""
    return len(changes) > 1 and likeness(base.words, side.words) < ALIKE


def _edit(change: Change, side: _Tokens) -> tuple[int, int, list[str]]:
    return change.old_start, change.old_end, side.words[change.new_start : change.new_end]


def _collide(one: Change, other: Change) -> bool:
    """Changes with no kept token between them count as one edit: `a + b` into `a - b` and `a + -b`, say."""
    only_replace = all(
        change.old_start < change.old_end and change.new_start < change.new_end for change in (one, other)
    )
    if only_replace:
        return one.old_start < other.old_end and other.old_start < one.old_end
    return one.old_start <= other.old_end and other.old_start <= one.old_end


def _splice(ours: _Tokens, change: Change, theirs: _Tokens, first: int, last: int) -> tuple[int, int, str]:
    """The offsets in their text, and what goes between them, to put our change in place of their tokens."""
    adds = change.new_start < change.new_end
    our_start = ours.starts[change.new_start]
    if adds and first < last:
        # Upstream's spacing before the tokens stays.
        return theirs.starts[first], theirs.ends_before[last], ours.text[our_start : ours.ends_before[change.new_end]]
    if first == 0 and last < len(theirs.words):
        # So does its indentation.
        return theirs.starts[0], theirs.starts[last], ours.text[our_start : ours.starts[change.new_end]]
    inserted = ours.text[ours.ends_before[change.new_start] : ours.ends_before[change.new_end]]
    return theirs.ends_before[first], theirs.ends_before[last], inserted
