"""Reads the errors in a compiler's output."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

COMPILER_ERROR = re.compile(
    r"(?m)^(?P<file>[^\s:][^:\n]*?)[:(](?P<line>\d+)(?::(?P<column>\d+):|:|\):) (?:fatal )?error: (?P<text>.*)"
)
_WIDEST = 200
_NOTE = re.compile(r"(?m)^(?P<file>[^\s:][^:\n]*?):(?P<line>\d+):(?P<column>\d+): note: ")
_WARNING = re.compile(r"(?m)^[^\s:][^:\n]*:\d+:\d+: warning: ")
UNKNOWN_NAME = r"(?:undeclared identifier|unknown type name|no template named) '"
"""The start of a pattern for clang's three ways to say that a name is not declared."""


class Location(NamedTuple):
    file: str
    """A path in the tree, where it is in the tree."""
    line: int
    column: int


@dataclass(frozen=True)
class CompileError:
    file: str
    line: int
    column: int
    text: str
    output: str
    """All that the compiler printed about it."""
    notes: tuple[Location, ...] = ()
    source: str = ""
    """The file that was being compiled."""
    target: str = ""
    """The GPU that it was being compiled for; empty on the host side."""

    @property
    def location(self) -> Location:
        return Location(self.file, self.line, self.column)

    @property
    def snippet(self) -> list[str]:
        """The line of source and the caret under it."""
        return [line[:_WIDEST] for line in self.output.splitlines()[1:3] if re.match(r"\s*\d* \|", line)]


def errors_in(output: str, in_tree: Callable[[str], str]) -> list[CompileError]:
    """`in_tree` turns a path that the compiler printed into one in the tree."""
    found = list(COMPILER_ERROR.finditer(output))
    ends = [*(error.start() for error in found[1:]), len(output)]
    errors = []
    for error, end in zip(found, ends, strict=False):
        warning = _WARNING.search(output, error.end(), end)
        if warning:
            end = warning.start()
        block = output[error.start() : end]
        notes = tuple(_location(note, in_tree) for note in _NOTE.finditer(block))
        errors.append(CompileError(*_location(error, in_tree), error["text"], block, notes))
    return errors


def _location(found: re.Match[str], in_tree: Callable[[str], str]) -> Location:
    return Location(in_tree(found["file"]), int(found["line"]), int(found["column"] or 1))
