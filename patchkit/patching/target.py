"""The file that hunks are placed in."""

from functools import cached_property
from itertools import accumulate

from patchkit.support.files import split_lines
from patchkit.support.trees import Entry, blob_id


def plain(line: str) -> str:
    """Lines are compared without regard to CRLF."""
    return line[:-2] + "\n" if line.endswith("\r\n") else line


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


class Target:
    def __init__(self, path: str, entry: Entry) -> None:
        self.path, self.entry = path, entry
        self.text = entry.text
        self.lines = split_lines(self.text)
        self.keys = [plain(line) for line in self.lines] if "\r" in self.text else self.lines

    def holds(self, wanted: list[str], at: int) -> bool:
        return at <= len(self.keys) and self.keys[at : at + len(wanted)] == [plain(line) for line in wanted]

    def holds_exactly(self, wanted: list[str], at: int) -> bool:
        return self.lines[at : at + len(wanted)] == wanted

    def find(self, wanted: list[str]) -> list[int]:
        """Every start of `wanted`. No lines at all are found only in an empty file."""
        if not wanted:
            return [] if self.keys else [0]
        keys = [plain(line) for line in wanted]
        probe = max(range(len(keys)), key=lambda index: len(keys[index]))
        starts: list[int] = []
        position = probe
        while True:
            try:
                position = self.keys.index(keys[probe], position) + 1
            except ValueError:
                return starts
            start = position - 1 - probe
            if self.keys[start : start + len(keys)] == keys:
                starts.append(start)

    def newline_at(self, at: int) -> str:
        near = self.lines[at : at + 1] + self.lines[max(at - 1, 0) : at]
        ended = next((line for line in near if line.endswith("\n")), "\n")
        return "\r\n" if ended.endswith("\r\n") else "\n"

    @cached_property
    def offsets(self) -> list[int]:
        """Where each line starts in `text`, and then its end."""
        return list(accumulate(map(len, self.lines), initial=0))
