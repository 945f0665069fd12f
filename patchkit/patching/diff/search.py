"""Looks for one hunk's place in a file that is not the one that it was cut from."""

from dataclasses import replace
from functools import cached_property

from patchkit.patching.diff import explain, lookalikes
from patchkit.patching.diff.deletions import find_undeleted
from patchkit.patching.diff.matches import Matches, find_matches, has, is_whole_result, opens_with_deletion
from patchkit.patching.diff.scope import Fit, Scope
from patchkit.patching.model import FileDiff, Hunk, Placement
from patchkit.patching.target import Target
from patchkit.results import State

# Headings that enclose many functions, and so do not say which one a hunk is in.
_WIDE_HEADINGS = ("class ", "struct ", "namespace ")


class Search:
    """For the hunks of one file. Without `explains`, a stale hunk gets no message, which saves most of the work."""

    def __init__(self, file: FileDiff, target: Target, explains: bool = True) -> None:
        self.file = file
        self.target = target
        self.explains = explains
        self.scope = Scope(file, target)
        self._matches: dict[tuple[tuple[str, str], ...], Matches] = {}

    def place(self, hunk: Hunk, stated: int) -> Placement:
        """`stated` is the hunk's line, shifted as far as the hunks above it were."""
        everywhere = self._find(hunk)
        fit, matches = self.scope.best(hunk, everywhere)
        if fit == Fit.OTHER_DEFINITION:
            return self._stale(hunk, everywhere.pending)
        matches = self._narrowed(hunk, matches, stated)
        if matches.pending and len(matches.pending) + len(matches.done) > 1:
            message = explain.list_matches(self.target, matches)
            return Placement(State.AMBIGUOUS, matches.pending[0], message, matches.pending)
        if matches.pending:
            return self._pending(hunk, matches.pending[0], fit, stated)
        return self._done(hunk, min(matches.done, key=lambda at: abs(at - stated)), fit, stated)

    def is_done(self, hunk: Hunk, at: int, stated: int) -> bool:
        """Whether the hunk's result at `at` shows that it was applied."""
        if not is_whole_result(self.target, hunk, at):
            return False
        return find_undeleted(self.target, hunk, at, stated, self._moved_lines) is None

    @cached_property
    def _moved_lines(self) -> set[str]:
        """Those that the diff both removes and adds."""
        by_sign: dict[str, set[str]] = {"+": set(), "-": set(), " ": set()}
        for hunk in self.file.hunks:
            for sign, text in hunk.lines:
                by_sign[sign].add(text.strip())
        return by_sign["+"] & by_sign["-"]

    def _find(self, hunk: Hunk) -> Matches:
        """A patch that makes one change in many like places searches for it once."""
        if opens_with_deletion(hunk):
            return find_matches(self.target, hunk)  # its line number has a say
        if hunk.lines not in self._matches:
            self._matches[hunk.lines] = find_matches(self.target, hunk)
        return self._matches[hunk.lines]

    def _narrowed(self, hunk: Hunk, matches: Matches, stated: int) -> Matches:
        # Short context on one side means that the file ends there.
        last = len(self.target.lines) - len(hunk.before)
        if hunk.leading > hunk.trailing and has(matches.pending, last):
            return Matches([last], [])
        if hunk.old_start == 0 and hunk.leading < hunk.trailing and has(matches.pending, 0):
            return Matches([0], [])
        # The hunk's own line tells whether it is done, but never chooses among places to patch.
        is_pending = has(matches.pending, stated)
        is_done = has(matches.done, stated)
        if is_done and not is_pending:
            return Matches([], [stated])
        if is_pending and not is_done and matches.done:
            return Matches(matches.pending, [])
        return matches

    def _pending(self, hunk: Hunk, at: int, fit: Fit, stated: int) -> Placement:
        if _is_far(hunk, at, stated) and self._is_edited_at(hunk, stated):
            difference = explain.difference(hunk.before, self.target.lines, stated)
            return Placement(State.STALE, stated, f"{difference}\nthe match at line {at + 1} is a look-alike")
        copies = self._near_copies(hunk, at, fit, stated)
        if doubt := _nearer_copy(hunk, at, stated, copies):
            return replace(doubt, candidates=[at])
        return Placement(State.APPLIES, at, self._notice(hunk, at, fit, stated, copies))

    def _done(self, hunk: Hunk, at: int, fit: Fit, stated: int) -> Placement:
        start = find_undeleted(self.target, hunk, at, stated, self._moved_lines)
        if start is not None:
            difference = explain.difference(hunk.before, self.target.lines, start)
            return Placement(State.STALE, start, f"the text that it deletes is still there\n{difference}")
        doubt = _nearer_copy(hunk, at, stated, self._near_copies(hunk, at, fit, stated))
        return doubt or Placement(State.APPLIED, at)

    def _is_edited_at(self, hunk: Hunk, stated: int) -> bool:
        if not lookalikes.is_edited_copy(self.target, hunk, stated):
            return False
        return self.scope.fit(hunk, stated) != Fit.OTHER_DEFINITION

    def _near_copies(self, hunk: Hunk, at: int, fit: Fit, stated: int) -> list[int]:
        if at == stated:
            return []
        section = lookalikes.section_of(self.target, hunk, at)
        if fit == Fit.OTHER_DRIVER:
            section = range(len(self.target.lines))  # the heading does not say which definition it was
        return lookalikes.near_copies(self.target, hunk, at, stated, section)

    def _notice(self, hunk: Hunk, at: int, fit: Fit, stated: int, copies: list[int]) -> str:
        """What a reviewer should know of a hunk that applies. Empty where its place is beyond doubt."""
        if fit == Fit.RENAMED:
            return f"`{hunk.heading}` is gone, and is taken to have been renamed to {self.scope.name_around(hunk, at)}"
        if fit == Fit.SAME_NAME:
            return f"the first line of its definition is no longer `{hunk.heading}`"
        if at == stated:
            return ""
        is_identified = fit == Fit.SAME_HEADING and len(self.target.lines_headed(hunk.heading)) <= 1
        if is_identified and not copies and not hunk.heading.startswith(_WIDE_HEADINGS):
            return ""
        return f"moved from line {hunk.old_start + 1}"

    def _stale(self, hunk: Hunk, elsewhere: list[int]) -> Placement:
        if not self.explains:
            return Placement(State.STALE, hunk.old_start)
        return Placement(State.STALE, *explain.explain_stale(self.target, hunk, elsewhere))


def _is_far(hunk: Hunk, at: int, stated: int) -> bool:
    """Nearer than that, the two places share lines."""
    return abs(at - stated) >= len(hunk.before)


def _nearer_copy(hunk: Hunk, at: int, stated: int, copies: list[int]) -> Placement | None:
    nearest = min(copies, key=lambda copy: abs(copy - stated), default=at)
    if not _is_far(hunk, at, stated) or abs(nearest - stated) >= abs(at - stated):
        return None
    message = f"it matches at line {at + 1}, but may have been made for the similar code at line {nearest + 1}"
    return Placement(State.AMBIGUOUS, at, f"{message}, which has changed")
