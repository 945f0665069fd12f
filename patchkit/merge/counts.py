"""Adds up a count that both sides changed. Two sides that each raise it by one have not made the same change."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from patchkit.merge import text
from patchkit.merge.document import Document
from patchkit.merge.file_merge import FileMerge
from patchkit.merge.hunk import Hunk, Placement, absorbed_at
from patchkit.merge.markers import count_markers
from patchkit.results import State
from patchkit.support.files import encode

_NUMBER = re.compile(r"(?<![\w.])(\d{1,9})(?![\d.xX])")
_COUNTING_NAME = re.compile(r"(?i:count|total|(?<![a-z])num(?:ber)?(?![a-z]))|Num[A-Z]|(?<![A-Z0-9])N_|static_assert")
# A hunk that changes more lines is a rewrite or a table of data.
_MOST_LINES = 20
# How far above a hunk the opening bracket of its list may be.
_LONGEST_LIST = 2000


class _Line(NamedTuple):
    """Names a line in any version of a file: by its text without numbers, and its rank among lines that read so."""

    shape: str
    rank: int
    total: int

    @classmethod
    def at(cls, file: Document, line: int) -> "_Line":
        shape = _shape(file.lines[line])
        alike = _lines_shaped(file, shape)
        return cls(shape, bisect_left(alike, line), len(alike))

    def find(self, file: Document) -> int | None:
        alike = _lines_shaped(file, self.shape)
        return alike[self.rank] if len(alike) == self.total else None


class _List(NamedTuple):
    """An enum or a table whose length the patch changes."""

    path: str
    opening: _Line
    base_length: int
    our_growth: int
    their_growth: int


@dataclass(frozen=True)
class Recount:
    """A line on which each side changed the same number, and nothing else."""

    hunk: Hunk
    theirs: Document
    their_line: int
    was: int
    our_growth: int
    their_growth: int
    counted: _List | None

    def placement(self, merged_file: Callable[[str], Document], adds_items: bool) -> Placement:
        """`merged_file` gives a file with the patch's other hunks; `adds_items` says whether any of them adds some."""
        hunk, theirs, line = self.hunk, self.theirs, self.their_line
        growth = None
        if self.counted:
            length = _length(merged_file(self.counted.path), self.counted.opening)
            if length is not None:
                growth = length - self.counted.base_length
        elif not adds_items:
            growth = self.their_growth
        if growth is None:
            reason = "both sides changed this count"
            return Placement(hunk, theirs, line, line + 1, hunk.added, State.CONFLICT, reason, hunk.removed)
        if growth == self.their_growth:
            return absorbed_at(hunk, theirs, line)
        parts = _NUMBER.split(theirs.lines[line])
        for index in _changed_numbers(hunk.removed[0], hunk.added[0]):
            parts[index] = str(self.was + growth)
        reason = f"both sides changed this count from {self.was}; with the items of both it is {self.was + growth}"
        return Placement(hunk, theirs, line, line + 1, ["".join(parts)], State.MERGED, reason)


@dataclass
class Counts:
    files: Sequence[FileMerge]
    """All that the patch edits: a count and its list may be in different files."""

    def recounts(self, file: FileMerge) -> list[Recount]:
        theirs = file.versions.theirs
        if theirs is None or theirs.text == file.versions.base.text:
            return []
        found = (self._recount(piece, theirs) for hunk in file.hunks for piece in _renumbered_lines(hunk))
        return [recount for recount in found if recount]

    def _recount(self, hunk: Hunk, theirs: Document) -> Recount | None:
        their_line = _Line.at(hunk.base, hunk.start).find(theirs)
        if their_line is None:
            return None
        versions = (hunk.removed[0], hunk.added[0], theirs.lines[their_line])
        changed = _changed_numbers(versions[0], versions[1])
        if changed != _changed_numbers(versions[0], versions[2]):
            return None
        # A message may repeat the count, but two different numbers are something else.
        values = {tuple(int(_NUMBER.split(line)[index]) for line in versions) for index in changed}
        if len(values) != 1:
            return None
        was, our_value, their_value = values.pop()
        growth = (our_value - was, their_value - was)
        is_named_so = bool(_COUNTING_NAME.search(versions[0]))
        for counted in self._lists:
            # An enum often ends in an item that is not counted.
            is_its_length = was in (counted.base_length, counted.base_length - 1)
            if (counted.our_growth, counted.their_growth) == growth and (is_named_so or is_its_length):
                return Recount(hunk, theirs, their_line, was, *growth, counted)
        if is_named_so and our_value == their_value and self._may_count_items(our_value - was):
            return Recount(hunk, theirs, their_line, was, *growth, None)
        return None

    def _may_count_items(self, growth: int) -> bool:
        """Whether the patch adds or removes enough lines, or commas, to account for a count that grew so much."""
        return any(gained * growth > 0 and abs(gained) >= abs(growth) for gained in self._gained)

    @cached_property
    def _gained(self) -> list[int]:
        hunks = [hunk for file in self.files for hunk in file.hunks]
        added = separators([line for hunk in hunks for line in hunk.added])
        removed = separators([line for hunk in hunks for line in hunk.removed])
        return [more - fewer for more, fewer in zip(added, removed, strict=True)]

    @cached_property
    def _lists(self) -> list[_List]:
        lists = []
        for file in self.files:
            base, ours, theirs = file.versions.base, file.versions.ours, file.versions.theirs
            if theirs is None:
                continue
            resizing = [hunk for hunk in file.hunks if separators(hunk.added) != separators(hunk.removed)]
            for line in sorted({line for hunk in resizing for line in _opening_lines(hunk)}):
                opening = _Line.at(base, line)
                was, our_length, their_length = (_length(side, opening) for side in (base, ours, theirs))
                if was is not None and our_length is not None and their_length is not None:
                    lists.append(_List(theirs.path, opening, was, our_length - was, their_length - was))
        return lists


def separators(lines: list[str]) -> tuple[int, int]:
    """The items of a list are parted by line ends or by commas."""
    return len(lines), "".join(lines).count(",")


@lru_cache(maxsize=1 << 16)
def _shape(line: str) -> str:
    return text.squeeze(_NUMBER.sub("0", line))


# A table of numbers has thousands of lines of one shape, and each hunk in it asks.
@lru_cache(maxsize=64)
def _lines_shaped(file: Document, shape: str) -> list[int]:
    longest = max(re.split(r"[0\s]", shape), key=len)
    return [line for line in file.lines_with(longest, file.span) if _shape(file.lines[line]) == shape]


def _changed_numbers(old: str, new: str) -> list[int]:
    """Indices into the parts that `_NUMBER.split` makes of two lines of one shape. The odd parts are the numbers."""
    old_parts, new_parts = _NUMBER.split(old), _NUMBER.split(new)
    return [index for index in range(1, len(old_parts), 2) if old_parts[index] != new_parts[index]]


def _renumbered_lines(hunk: Hunk) -> Iterator[Hunk]:
    if len(hunk.removed) > _MOST_LINES:
        return
    added_shapes = [_shape(line) for line in hunk.added]
    removed_shapes = [_shape(line) for line in hunk.removed]
    for line, shape in enumerate(removed_shapes, hunk.start):
        if added_shapes.count(shape) != 1 or removed_shapes.count(shape) != 1 or not re.search("[A-Za-z]", shape):
            continue
        index = added_shapes.index(shape)
        if _changed_numbers(hunk.base.lines[line], hunk.added[index]):
            yield Hunk(hunk.base, line, line + 1, [hunk.added[index]], hunk.our_start + index)


def _opening_lines(hunk: Hunk) -> Iterator[int]:
    """The line that opens the brackets around the hunk, and its own lines that hold a whole list."""
    base = hunk.base
    yield from (line for line in range(hunk.start, hunk.end) if "{" in base.lines[line])
    depth = 0
    for line in range(hunk.start - 1, max(hunk.start - _LONGEST_LIST, 0) - 1, -1):
        code = text.code_of_line(base.lines[line], base.path)
        depth += sum(map(code.count, "{[(")) - sum(map(code.count, "}])"))
        if depth > 0:
            # A brace on a line of its own is known by the line above it.
            yield line - 1 if line and not text.names([code]) else line
            return


def _length(file: Document, opening: _Line) -> int | None:
    """How many items the list has that begins at `opening`. None where it is not found, or holds a conflict."""
    first = opening.find(file)
    if first is None:
        return None
    depth = items = 0
    has_item = False
    for line in file.lines[first : first + _LONGEST_LIST]:
        if count_markers(encode(line)):
            return None
        if line.lstrip().startswith("#"):
            continue
        for character in text.code_of_line(line, file.path):
            if character == ";" and depth == 1:  # a block of statements, which is no list
                return None
            if character in "}])":
                depth -= 1
            elif depth == 1 and character == ",":
                items, has_item = items + 1, False
            elif depth >= 1 and not character.isspace():
                has_item = True
            if character in "{[(":
                depth += 1
        if depth <= 0 and items:
            return items + has_item
        if depth <= 0:
            has_item = False
    return None
