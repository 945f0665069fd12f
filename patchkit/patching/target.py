"""The file that hunks are placed in."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

from patchkit.patching.headings import HEADING_STARTS, is_heading_of
from patchkit.support.trees import Entry, blob_id

# An index of a file's lines costs about as much as this many scans of it. Most files are searched less often.
_SCANS_BEFORE_INDEXING = 16


def plain(line: str) -> str:
    """Lines are compared without regard to CRLF."""
    if line.endswith("\r\n"):
        return line[:-2] + "\n"
    return line


def is_named_by(short_id: str, entry: Entry | None) -> bool:
    """Whether an `index` line's id names this content, as it is or as a CRLF checkout has it."""
    if not short_id or entry is None:
        return False
    if entry.id.startswith(short_id):
        return True
    as_committed = entry.data.replace(b"\r\n", b"\n")
    if as_committed != entry.data and blob_id(as_committed).startswith(short_id):
        return True
    return blob_id(entry.data, "sha256").startswith(short_id)


def _index(lines: Iterable[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for number, line in enumerate(lines):
        places[line].append(number)
    return dict(places)


class Target:
    """Lines count from 0. `keys` are the lines as they are compared."""

    def __init__(self, path: str, entry: Entry) -> None:
        self.path = path
        self.entry = entry
        self.text = entry.text
        self.lines = entry.lines
        self.keys = self.lines
        if "\r" in self.text:
            self.keys = [plain(line) for line in self.lines]
        self._scans = 0

    def holds(self, wanted: list[str], at: int) -> bool:
        return 0 <= at <= len(self.keys) and self.keys[at : at + len(wanted)] == [plain(line) for line in wanted]

    def holds_exactly(self, wanted: list[str], at: int) -> bool:
        return self.lines[at : at + len(wanted)] == wanted

    def find(self, wanted: list[str]) -> list[int]:
        """Every start of `wanted`. No lines at all are found only in an empty file."""
        if not wanted:
            return [] if self.keys else [0]
        keys = [plain(line) for line in wanted]
        if self._may_scan():
            probe = max(keys, key=len)  # likely the rarest
            places = self._scan_for(probe)
        else:
            probe = min(keys, key=lambda key: len(self._places_by_key.get(key, ())))
            places = self._places_by_key.get(probe, [])
        offset = keys.index(probe)
        starts = (place - offset for place in places if place >= offset)
        return [start for start in starts if self.keys[start : start + len(keys)] == keys]

    def lines_headed(self, heading: str) -> list[int]:
        """The lines that `heading` may have been taken from."""
        if not heading:
            return []
        if self._may_scan():
            numbers = [number for number, line in enumerate(self.lines) if heading in line]
        else:
            numbers = sorted(self._lines_starting(heading))
        return [number for number in numbers if is_heading_of(heading, self.lines[number])]

    def heading_above(self, at: int) -> int | None:
        """The line that git would take the heading of a hunk at `at` from."""
        position = bisect_left(self.heading_lines, at)
        if position == 0:
            return None
        return self.heading_lines[position - 1]

    def next_heading(self, at: int) -> int:
        """The first line from `at` on that can be a heading; else the end of the file."""
        position = bisect_left(self.heading_lines, at)
        if position == len(self.heading_lines):
            return len(self.lines)
        return self.heading_lines[position]

    def newline_at(self, at: int) -> str:
        """The ending of that line, or else of the one before."""
        for line in self.lines[at : at + 1] + self.lines[max(at - 1, 0) : at]:
            if line.endswith("\r\n"):
                return "\r\n"
            if line.endswith("\n"):
                break
        return "\n"

    @cached_property
    def offsets(self) -> list[int]:
        """Where each line starts in `text`, and then its end."""
        return list(accumulate(map(len, self.lines), initial=0))

    @cached_property
    def heading_lines(self) -> list[int]:
        return [number for number, line in enumerate(self.lines) if line[0] in HEADING_STARTS]

    @cached_property
    def places_by_text(self) -> dict[str, list[int]]:
        """Where each line is, white space around it aside."""
        return _index(map(str.strip, self.lines))

    @cached_property
    def _places_by_key(self) -> dict[str, list[int]]:
        return _index(self.keys)

    @cached_property
    def _sorted_texts(self) -> list[str]:
        return sorted(self.places_by_text)

    def _may_scan(self) -> bool:
        self._scans += 1
        return self._scans <= _SCANS_BEFORE_INDEXING

    def _scan_for(self, key: str) -> list[int]:
        places: list[int] = []
        start = 0
        while True:
            try:
                places.append(self.keys.index(key, start))
            except ValueError:
                return places
            start = places[-1] + 1

    def _lines_starting(self, prefix: str) -> list[int]:
        texts = self._sorted_texts
        numbers = []
        position = bisect_left(texts, prefix)
        while position < len(texts) and texts[position].startswith(prefix):
            numbers += self.places_by_text[texts[position]]
            position += 1
        return numbers
