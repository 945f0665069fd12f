"""A text file as the merge sees it: its lines, and the definitions that they belong to."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from patchkit.merge import text
from patchkit.patching.headings import defined_name
from patchkit.patching.target import Target
from patchkit.support.trees import Entry
from patchkit.syntax.c.definitions import definitions
from patchkit.syntax.languages import Language, language_of

# A closing brace in column 0, where the next code starts in column 0 too, ends a definition at the top level.
_TOP_LEVEL_END = re.compile(r"\n\}[^\n{]*\n(?=(?:[ \t\r]*\n|#[^\n]*\n)*+[^\s}#])")
# Rewrapping a statement moves its tokens by at most this many lines.
_REWRAP_SLACK = 4
# Of a text's longest tokens, one is nearly always rare enough to search for.
_CANDIDATE_TOKENS = 4


class Scope(Enum):
    FILE = "file"
    FUNCTION = "function"
    TYPE = "type"
    TABLE = "table"


class Region(NamedTuple):
    """A named definition, in lines. Its name is qualified by what encloses it."""

    name: str
    start: int
    end: int
    scope: Scope

    @property
    def span(self) -> range:
        return range(self.start, self.end)


class Document(Target):
    """Definitions are looked for only in the sections that are asked about: parsing whole files would cost more
    than all the rest of a merge."""

    def __init__(self, path: str, entry: Entry) -> None:
        super().__init__(path, entry)
        self.span = range(len(self.lines))
        self._regions: dict[int, list[Region]] = {}
        self._named: dict[str, list[Region]] = {}
        self.mentions = cache(self.text.__contains__)

    @cached_property
    def squeezed(self) -> list[str]:
        """Lines without their spacing, for aligning code that was indented anew."""
        return list(map(text.squeeze, self.lines))

    @cached_property
    def counts(self) -> Counter[str]:
        """Of the squeezed lines."""
        return Counter(self.squeezed)

    def line_at(self, index: int) -> str:
        """Empty beyond the ends."""
        if index in self.span:
            return self.lines[index]
        return ""

    def find(self, wanted: list[str]) -> list[int]:
        """Most searches fail, which the text shows sooner than its lines."""
        sought = "".join(wanted)
        if self.keys is self.lines and "\r" not in sought:
            position = self.text.find(sought)
            if position < 0:
                return []
            line = self.text.count("\n", 0, position)
            if wanted and self.text.find(sought, position + 1) < 0:
                return [line] if self.holds_exactly(wanted, line) else []
        return super().find(wanted)

    def squeezed_in(self, span: range) -> Iterable[str]:
        """Without squeezing a whole file for the sake of one definition."""
        if span == self.span:
            return self.squeezed
        return map(text.squeeze, self.lines[span.start : span.stop])

    def text_of(self, span: range) -> str:
        if span == self.span:
            return self.text
        return "".join(self.lines[span.start : span.stop])

    def search_in(self, span: range) -> Callable[[str], bool]:
        """Tells whether a word occurs there. For the whole file, the answers are kept."""
        if span == self.span:
            return self.mentions
        return self.text_of(span).__contains__

    def lines_with(self, word: str, span: range) -> list[int]:
        found = []
        end = self.offsets[min(span.stop, len(self.lines))]
        position = self.text.find(word, self.offsets[min(span.start, len(self.lines))], end)
        while 0 <= position < end:
            line = bisect_right(self.offsets, position) - 1
            found.append(line)
            position = self.text.find(word, self.offsets[line + 1], end)
        return found

    def region_of(self, start: int, end: int) -> Region | None:
        """The innermost definition around those lines. An insertion at its edge is outside it."""
        for region in reversed(self._regions_near(start)):
            if start == end and region.start < start < region.end:
                return region
            if start < end and region.start <= start and end <= region.end:
                return region
        return None

    def scope_of(self, start: int, end: int) -> Scope:
        region = self.region_of(start, end)
        return region.scope if region else Scope.FILE

    def span_around(self, start: int, end: int) -> range:
        """The definition around those lines, or else the whole file."""
        region = self.region_of(start, end)
        return region.span if region else self.span

    def regions_starting_in(self, start: int, end: int) -> list[Region]:
        if start >= end:
            return []
        first_lines = [start, *(line for line in self._section_starts if start < line < end)]
        return [region for line in first_lines for region in self._regions_near(line) if start <= region.start < end]

    def regions_within(self, start: int, end: int) -> list[Region]:
        return [region for region in self.regions_starting_in(start, end) if region.end <= end]

    def regions_named(self, name: str) -> list[Region]:
        """More than one where a function has overloads, or a version for each branch of an `#if`."""
        if name not in self._named:
            mentions = self.lines_with(name.rpartition("::")[2], self.span)
            # Most are calls, and their sections need not be parsed.
            heads = [line for line in mentions if "{" in self.lines[line] or not self.lines[line].endswith(");\n")]
            found = {region for line in heads for region in self._regions_near(line) if region.name == name}
            self._named[name] = sorted(found)
        return self._named[name]

    def find_code(self, lines: Sequence[str], span: range) -> list[int]:
        """Where in `span` whole lines read like `lines`, whatever their layout."""
        wanted = text.meaning(lines, self.path)
        words = [word for word in wanted if word.strip()]
        if not words:
            return []
        within = self.text_of(span)
        longest = sorted(set(words), key=lambda word: (-len(word), word))[:_CANDIDATE_TOKENS]
        if not all(word in within for word in longest):
            return []
        rarest = min(longest, key=within.count)
        lead = min((index for index, line in enumerate(lines) if rarest in line), default=0) + _REWRAP_SLACK
        starts: set[int] = set()
        for hit in self.lines_with(rarest, span):
            starts.update(range(max(hit - lead, span.start), hit + 1))
        candidates = [start for start in sorted(starts) if self.lines[start].lstrip().startswith(words[0])]
        return [start for start in candidates if self._reads_as(wanted, start, len(lines))]

    def _reads_as(self, wanted: list[str], start: int, usual_length: int) -> bool:
        opening = text.meaning(self.lines[start : start + 1], self.path)
        if opening != wanted[: len(opening)]:
            return False
        window = self.lines[start : start + 2 * usual_length + _REWRAP_SLACK]
        # Most candidates differ early, and a long hunk's window is slow to read. The last token may be cut short.
        beginning = text.meaning(window[:_REWRAP_SLACK], self.path)[: len(wanted)][:-1]
        if beginning != wanted[: len(beginning)]:
            return False
        if text.meaning(window, self.path)[: len(wanted)] != wanted:
            return False
        lengths = sorted(range(1, len(window) + 1), key=lambda length: abs(length - usual_length))
        return any(text.meaning(window[:length], self.path) == wanted for length in lengths)

    @cached_property
    def _section_starts(self) -> list[int]:
        starts = [0]
        if language_of(self.path) is Language.C:
            position = 0
            for found in _TOP_LEVEL_END.finditer(self.text):
                starts.append(starts[-1] + self.text.count("\n", position, found.end()))
                position = found.end()
        return starts

    def _regions_near(self, line: int) -> list[Region]:
        """Those of the section that holds `line`, outer ones first."""
        number = bisect_right(self._section_starts, max(line, 0)) - 1
        if number not in self._regions:
            start, end = [*self._section_starts, len(self.lines)][number : number + 2]
            if language_of(self.path) is Language.C:
                found = _c_regions("".join(self.lines[start:end]))
            else:
                found = _script_regions(self.lines, self.path)
            self._regions[number] = _qualified(found, start)
        return self._regions[number]


# A series keeps returning to the same files, and so does each search for code that has moved.
@lru_cache(maxsize=384)
def document(path: str, entry: Entry) -> Document:
    return Document(path, entry)


# Most sections are the same in the base, in ours and in theirs.
@lru_cache(maxsize=8192)
def _c_regions(section: str) -> list[Region]:
    regions = []
    line = position = 0
    for found in definitions(section):
        line += section.count("\n", position, found.start)
        position = found.start
        end = line + section.count("\n", found.start, found.end - 1) + 1
        regions.append(Region(found.name, line, end, Scope(found.kind)))
    return regions


def _script_regions(lines: list[str], path: str) -> list[Region]:
    if language_of(path) is Language.PROSE:
        return []
    regions = []
    for start, line in enumerate(lines):
        name = defined_name(line, is_c=False)
        if name:
            scope = Scope.TYPE if line.lstrip().startswith("class") else Scope.FUNCTION
            regions.append(Region(name, start, _end_of_indented(lines, start), scope))
    return regions


def _end_of_indented(lines: list[str], start: int) -> int:
    depth = len(text.indent_of(lines[start]))
    end = start + 1
    for index in range(start + 1, len(lines)):
        body = lines[index].strip()
        if not body:
            continue
        # The end of a parameter list, and a comment, may stand as far left as the definition itself.
        if len(text.indent_of(lines[index])) <= depth and body[0] not in ")#":
            return index + 1 if body.startswith(("end", "}")) else end
        end = index + 1
    return end


def _qualified(regions: list[Region], first_line: int) -> list[Region]:
    qualified = []
    around: list[Region] = []
    for name, start, end, scope in regions:
        start, end = start + first_line, end + first_line
        around = [outer for outer in around if outer.start <= start and end <= outer.end]
        if around:
            name = f"{around[-1].name}::{name}"
        around.append(Region(name, start, end, scope))
        qualified.append(around[-1])
    return qualified
