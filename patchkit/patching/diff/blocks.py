"""Finds what encloses a place in a file: definitions in C, lines that are indented less elsewhere."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from patchkit.patching.headings import can_be_heading, defined_name, starts_function
from patchkit.patching.target import Target
from patchkit.syntax.languages import is_c_file

if TYPE_CHECKING:
    from patchkit.syntax.c.definitions import Definition

_CLOSES_BLOCK = ("}", "end", ")")
_OPENS_NO_BLOCK = ("#", ")", "]", "//")


@dataclass(frozen=True)
class Block:
    """What encloses a change, and starts above its hunk."""

    lines: list[str]
    """Those that may head it."""
    names: list[str]
    function_line: int | None
    """The first line of the innermost function, where there is one."""

    @cached_property
    def has_heading(self) -> bool:
        return any(map(can_be_heading, self.lines))


class Blocks:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.is_c = is_c_file(target.path)
        self._found: dict[tuple[int, int], Block | None] = {}

    def around(self, at: int, change: int) -> Block | None:
        """For a hunk that starts on line `at`, and first changes line `change`."""
        if (at, change) not in self._found:
            find = self._c_block if self.is_c else self._indented_block
            self._found[at, change] = find(at, change)
        return self._found[at, change]

    def end_of(self, heading: int) -> int:
        """The last line that `heading` can head or enclose, and one more."""
        end = self.target.next_heading(heading + 1) + 1
        if self.is_c:
            for definition in self._definitions_around(self.target.offsets[heading + 1] - 1):
                end = max(end, self._line_of(definition.end) + 1)
        return end

    @cached_property
    def first_lines(self) -> dict[str, list[int]]:
        """The lines in column 0 that start a definition, by its name."""
        found: dict[str, list[int]] = {}
        for number in self.target.heading_lines:
            line = self.target.lines[number]
            name = defined_name(line, self.is_c)
            if name and not line.rstrip().endswith(";"):
                found.setdefault(name, []).append(number)
        return found

    @cached_property
    def _families(self) -> list[list["Definition"]]:
        """Each outermost definition, followed by those inside it."""
        # Imported here: a hunk that lies under its heading needs no parser.
        from patchkit.syntax.c.definitions import definitions

        families: list[list[Definition]] = []
        for definition in definitions(self.target.text):
            if families and definition.start < families[-1][0].end:
                families[-1].append(definition)
            else:
                families.append([definition])
        return families

    def _definitions_around(self, offset: int) -> list["Definition"]:
        count = bisect_right(self._families, offset, key=lambda family: family[0].start)
        if count == 0:
            return []
        return [found for found in self._families[count - 1] if found.start <= offset < found.end]

    def _line_of(self, offset: int) -> int:
        return bisect_right(self.target.offsets, offset) - 1

    def _c_block(self, at: int, change: int) -> Block | None:
        lines, offsets = self.target.lines, self.target.offsets
        around = self._definitions_around(offsets[min(change, len(lines))])
        around = [found for found in around if found.name_at < offsets[min(at, len(lines))]]
        if not around:
            return None
        functions = [self._line_of(found.name_at) for found in around if found.kind == "function"]
        first = self._line_of(around[0].start)
        return Block(lines[first:at], [found.name for found in around], max(functions, default=None))

    def _indented_block(self, at: int, change: int) -> Block | None:
        lines = self.target.lines
        level = self._level(at, change)
        enclosing = []
        number = min(change, len(lines))
        while level and number:
            number -= 1
            line = lines[number]
            if line.strip() and _depth(line) < level and not line.lstrip().startswith(_OPENS_NO_BLOCK):
                level = _depth(line)
                if number < at:
                    enclosing.append(number)
        if not enclosing:
            return None
        names = [defined_name(lines[number], is_c=False) for number in enclosing]
        functions = [number for number in enclosing if starts_function(lines[number], is_c=False)]
        return Block([lines[number] for number in enclosing], list(filter(None, names)), max(functions, default=None))

    def _level(self, at: int, change: int) -> int:
        """How deep the changed line is indented; if it is blank, the nearest line of context above it."""
        for line in reversed(self.target.lines[at : change + 1]):
            if not line.strip():
                continue
            if at < change and line.startswith(_CLOSES_BLOCK):
                return 1  # an insertion just before a block's closing line
            return _depth(line)
        return 0


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
