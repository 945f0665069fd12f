"""Where a file has a hunk's text, as it is before the change or after it."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

from patchkit.patching.model import Hunk
from patchkit.patching.target import Target


@dataclass(frozen=True, eq=False)
class Matches:
    """Line numbers, in order."""

    pending: list[int]
    done: list[int]

    @cached_property
    def places(self) -> list[int]:
        return sorted({*self.pending, *self.done})

    def among(self, places: list[int]) -> "Matches":
        if len(places) == len(self.places):
            return self
        return Matches([at for at in places if has(self.pending, at)], [at for at in places if has(self.done, at)])


def between(places: list[int], start: int, end: int) -> list[int]:
    """The part of a sorted list from `start` to just before `end`."""
    return places[bisect_left(places, start) : bisect_left(places, end)]


def has(places: list[int], at: int) -> bool:
    return bool(between(places, at, at + 1))


def find_matches(target: Target, hunk: Hunk) -> Matches:
    """Where the one text holds the other, the longer counts."""
    pending = target.find(hunk.before)
    done = [at for at in target.find(hunk.after) if is_whole_result(target, hunk, at)]
    if hunk.growth > 0:
        pending = [at for at in pending if not between(done, at - hunk.growth, at + 1)]
    elif hunk.growth < 0:
        done = [at for at in done if not between(pending, at + hunk.growth, at + 1)]
    else:
        # Both texts match in one place where the hunk changes line endings only. The bytes then decide.
        both = set(pending) & set(done)
        changed = {at for at in both if target.holds_exactly(hunk.after, at)}
        pending = [at for at in pending if at not in changed]
        done = [at for at in done if at in changed or at not in both]
    return Matches(pending, done)


def opens_with_deletion(hunk: Hunk) -> bool:
    return not hunk.leading and not hunk.changes()[0].added


def is_whole_result(target: Target, hunk: Hunk, at: int) -> bool:
    """Removed lines with no context on one side may merely have been edited, unless the file ends there."""
    closes_with_deletion = not hunk.trailing and not hunk.changes()[-1].added
    if closes_with_deletion and at + len(hunk.after) != len(target.lines):
        return False
    return at == hunk.new_start or not opens_with_deletion(hunk)
