"""CMake's variables, where a value may be unknown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.parser import Argument

UNKNOWN = "\0"
"""Stands for any part of a value that only a real configure run could tell."""
PERHAPS = "\1"
"""Marks an item that a list has in some configure runs only."""

_REFERENCE = re.compile(r"\$(?P<outside>ENV|CACHE)?\{(?P<name>[^${}]*)\}")
_FROM_THE_MACHINE = re.compile(r"CMAKE_.*(VERSION|COMPILER|COMPILER_ID)|.*_(VERSION\w*|DIRS?|LIBRAR(Y|IES))")
_PART_OF_A_WORD = re.compile(r"[\w/.=-]")
_FALSE = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE")
# Both stop a file whose variables refer to themselves from filling the memory.
_LONGEST_VALUE = 1_000_000
_DEEPEST_REFERENCE = 5


def is_true(value: str) -> bool:
    return value.upper() not in _FALSE and not value.endswith("NOTFOUND")


def is_open(value: str) -> bool:
    return UNKNOWN in value or PERHAPS in value


def bare(word: str) -> str:
    return word.replace(PERHAPS, "")


def presence(word: str) -> Liveness:
    return Liveness.of(PERHAPS not in word or None)


def either(one: str, other: str) -> str:
    """The value of a variable that has one of the two."""
    if one == other:
        return one
    first, second = one.split(";"), other.split(";")
    common = set(first) & set(second)
    items = [item if item in common else PERHAPS + bare(item) for item in first + second if item]
    return ";".join(dict.fromkeys(items))


@dataclass
class Scope:
    cache: dict[str, str]
    values: dict[str, str] = field(default_factory=dict)
    parent: "Scope | None" = None
    unknown_prefixes: tuple[str, ...] = ()
    """A command such as `cmake_parse_arguments` sets variables that only start with one of its words."""

    def child(self) -> "Scope":
        return Scope(self.cache, dict(self.values), self, self.unknown_prefixes)

    def assign(self, name: str, value: str, liveness: Liveness) -> None:
        if liveness != Liveness.LIVE:
            value = either(self.get(name) or "", value)
        self.values[name] = value

    def forget(self, words: Sequence[str]) -> None:
        """A command that is not understood may have set any variable that it names."""
        for word in filter(str.isidentifier, map(bare, words)):
            self.values[word] = either(self.get(word) or "", UNKNOWN)

    def get(self, name: str) -> str | None:
        value = self.values.get(name, self.cache.get(name))
        if value is not None:
            return value
        if name.endswith("_FOUND"):
            return "TRUE"  # a build that is worth scanning has its packages
        if is_open(name) or name.startswith(self.unknown_prefixes) or _FROM_THE_MACHINE.fullmatch(name):
            return UNKNOWN
        return None

    def items(self, name: str) -> list[str]:
        return [item for item in (self.get(name) or "").split(";") if item]

    def expand(self, arguments: Sequence[Argument]) -> list[Argument]:
        """With variables replaced, and unquoted lists taken apart."""
        expanded = []
        for argument in arguments:
            text = self._substituted(argument.text)
            if argument.quoted:
                expanded.append(Argument(text, quoted=True))
            else:
                expanded += [Argument(item) for item in text.split(";") if item]
        return expanded

    def words(self, arguments: Sequence[Argument]) -> list[str]:
        return [argument.text for argument in self.expand(arguments)]

    def _substituted(self, text: str) -> str:
        for _ in range(_DEEPEST_REFERENCE):
            if "$" not in text:
                break
            text = _REFERENCE.sub(self._referred_to, text)
            if len(text) > _LONGEST_VALUE:
                return UNKNOWN
        return text

    def _referred_to(self, reference: re.Match[str]) -> str:
        if reference["outside"]:
            return UNKNOWN
        value = self.get(reference["name"]) or ""
        start, end = reference.span()
        if PERHAPS in value and _PART_OF_A_WORD.search(
            reference.string[start - 1 : start] + reference.string[end : end + 1]
        ):
            return UNKNOWN
        return value
