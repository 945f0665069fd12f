"""CMake's variables, where a value may be unknown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from patchkit.syntax.cmake.parser import Argument

UNKNOWN = "\0"
"""Stands for any part of a value that only a real configure run could tell."""

_REFERENCE = re.compile(r"\$(?P<outside>ENV|CACHE)?\{(?P<name>[^${}]*)\}")
_FROM_THE_MACHINE = re.compile(r"CMAKE_.*(VERSION|COMPILER|COMPILER_ID)|.*_(VERSION\w*|DIRS?|LIBRAR(Y|IES))")
_FALSE = ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE")
# Both stop a file whose variables refer to themselves from filling the memory.
_LONGEST_VALUE = 1_000_000
_DEEPEST_REFERENCE = 5


def is_true(value: str) -> bool:
    return value.upper() not in _FALSE and not value.endswith("NOTFOUND")


@dataclass
class Scope:
    cache: dict[str, str]
    values: dict[str, str] = field(default_factory=dict)
    parent: "Scope | None" = None

    def child(self) -> "Scope":
        return Scope(self.cache, dict(self.values), self)

    def get(self, name: str) -> str | None:
        value = self.values.get(name, self.cache.get(name))
        if value is not None:
            return value
        if name.endswith("_FOUND"):
            return "TRUE"  # a build that is worth scanning has its packages
        if _FROM_THE_MACHINE.fullmatch(name):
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
        return self.get(reference["name"]) or ""
