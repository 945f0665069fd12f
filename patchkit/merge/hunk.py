"""The unit of a merge: a hunk of the patch, and its place in upstream's file."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from patchkit.merge.alignment import slide
from patchkit.merge.document import Document, Region
from patchkit.results import State
from patchkit.syntax.linediff import Change, compare

ABSORBED = "upstream has this change"


@dataclass(frozen=True, eq=False)
class Hunk:
    """The patch puts `added` in place of the base's lines from `start` to `end`. It has no context lines."""

    base: Document
    start: int
    end: int
    added: list[str]
    our_start: int
    """Where `added` stands in ours."""

    @property
    def removed(self) -> list[str]:
        return self.base.lines[self.start : self.end]

    @property
    def our_end(self) -> int:
        return self.our_start + len(self.added)

    @property
    def is_insertion(self) -> bool:
        return self.start == self.end

    @property
    def is_deletion(self) -> bool:
        return not "".join(self.added).strip() and not self.is_insertion

    @property
    def region(self) -> Region | None:
        return self.base.region_of(self.start, self.end)

    def applied_within(self, start: int, end: int) -> list[str]:
        """The base's lines from `start` to `end`, with this hunk."""
        return self.base.lines[start : self.start] + self.added + self.base.lines[self.end : end]


@dataclass(frozen=True)
class Placement:
    """`lines` go in place of those from `start` to `end` of one of upstream's files."""

    hunk: Hunk
    file: Document
    start: int
    end: int
    lines: list[str]
    state: State
    """carried, merged or conflict; or retired where upstream has the change already, and no line changes."""
    reason: str = ""
    base_lines: list[str] = field(default_factory=list)
    """For a conflict: what stood here before either side changed it."""

    @property
    def is_absorbed(self) -> bool:
        return self.state == State.RETIRED

    def merged_because(self, reason: str) -> "Placement":
        if self.state not in (State.CARRIED, State.MERGED):
            return self
        return replace(self, state=State.MERGED, reason="; ".join(filter(None, [reason, self.reason])))


Placed = dict[Hunk, list[Placement]]
"""A hunk has several placements where it was cut into pieces, and none where it found no place."""


def absorbed_at(hunk: Hunk, file: Document, line: int, reason: str = ABSORBED) -> Placement:
    return Placement(hunk, file, line, line, [], State.RETIRED, reason)


# A patch is merged a second time where it may build on one that failed.
@lru_cache(maxsize=64)
def hunks_between(base: Document, ours: Document) -> list[Hunk]:
    whole = Change(0, len(base.lines), 0, len(ours.lines))
    changes = slide(compare(base.lines, ours.lines), base.lines, ours.lines, whole)
    return [
        Hunk(base, change.old_start, change.old_end, ours.lines[change.new_start : change.new_end], change.new_start)
        for change in changes
    ]
