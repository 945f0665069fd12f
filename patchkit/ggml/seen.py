"""A file as the preprocessor saw it, and a place in one."""

import re
import string
from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from patchkit.syntax.c.conditions import Branch, Liveness, branches_around
from patchkit.syntax.c.masking import Directive, code_only, directives
from patchkit.syntax.c.tokens import line_number

_WORD_CHARACTER = re.compile(r"\w")
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))


# A series is judged on many trees that differ in a few files. The largest fork has about 500.
@lru_cache(maxsize=1024)
def _analysed(text: str) -> tuple[str, tuple[Directive, ...], frozenset[str]]:
    code = code_only(text)
    found = tuple(_with_header_names(directive, text) for directive in directives(code))
    return code, found, frozenset(code.translate(_PUNCTUATION_TO_SPACES).split())


def _with_header_names(directive: Directive, text: str) -> Directive:
    """Masking has blanked the name in `__has_include("name")`."""
    if "__has_include" not in directive.argument or '"' not in directive.argument:
        return directive
    line = text[directive.start : directive.end]
    return directive._replace(argument=line.partition(directive.name)[2].partition("//")[0].strip())


class SeenFile:
    """It is cut at its directives: stretch i is directive i and the text before it."""

    def __init__(self, path: str, text: str, source: str) -> None:
        self.path, self.text = path, text
        self.source = source
        """The first source that led to it."""
        self.code, self.directives, self.words = _analysed(text)
        self.ends = [directive.end for directive in self.directives]
        self.readings: dict[tuple[Liveness, ...], set[str]] = defaultdict(set)
        """The liveness of each stretch, for each way in which the file was read, with the sides that read it so."""
        self.lives = [Liveness.DEAD] * (len(self.directives) + 1)
        """Of each stretch, the highest in any reading."""

    def record(self, side: str, lives: tuple[Liveness, ...]) -> None:
        if lives not in self.readings:
            self.lives = list(map(max, self.lives, lives))
        self.readings[lives].add(side)

    def offsets_of(self, word: str) -> list[int]:
        """A scan asks for hundreds of words, and compiling a pattern for each would take longer than searching."""
        if word not in self.words:
            return []
        offsets = []
        offset = self.code.find(word)
        while offset >= 0:
            end = offset + len(word)
            if not _WORD_CHARACTER.search(self.code[offset - 1 : offset] + self.code[end : end + 1]):
                offsets.append(offset)
            offset = self.code.find(word, end)
        return offsets

    def stretches(self) -> list[tuple[int, int]]:
        """The start and end of the text between directives."""
        starts = [0, *self.ends]
        ends = [*(directive.start for directive in self.directives), len(self.code)]
        return list(zip(starts, ends, strict=True))


class Place(NamedTuple):
    file: SeenFile
    offset: int
    liveness: Liveness
    directive: Directive | None = None
    """The one that it lies in."""

    @property
    def line(self) -> int:
        return line_number(self.file.text, self.offset)

    @property
    def stretch_start(self) -> int:
        """Where the directive before it ends."""
        earlier = bisect_right(self.file.ends, self.offset)
        return self.file.ends[earlier - 1] if earlier else 0

    @property
    def branches(self) -> list[Branch]:
        """The `#if` branches around it, innermost first."""
        return branches_around(self.file.directives, self.offset)


class Include(NamedTuple):
    header: str
    """As it is written."""
    path: str | None
    """The tree's file of that name."""
    place: Place
