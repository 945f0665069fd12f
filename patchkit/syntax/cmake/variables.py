"""CMake's variables and `if` conditions, where a value may be unknown."""

import operator
import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.parser import Argument

UNKNOWN = "\0"
"""Stands for any part of a value that only a real configure run could tell."""

_REFERENCE = re.compile(r"\$(ENV|CACHE)?\{([^${}]*)\}")
_FROM_THE_MACHINE = re.compile(r"CMAKE_.*(VERSION|COMPILER|COMPILER_ID)|.*_(VERSION\w*|DIRS?|LIBRAR(Y|IES))")
_ORDERS = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}
_BINARY = {"STREQUAL", "MATCHES", "IN_LIST", *_ORDERS, *(f"VERSION_{name}" for name in _ORDERS)}
_LONGEST_VALUE = 1_000_000


def is_true(value: str) -> bool:
    return value.upper() not in ("", "0", "OFF", "NO", "FALSE", "N", "IGNORE") and not value.endswith("NOTFOUND")


def _life(answer: bool) -> Liveness:
    return Liveness.LIVE if answer else Liveness.DEAD


@dataclass
class Scope:
    cache: dict[str, str]
    values: dict[str, str] = field(default_factory=dict)
    parent: "Scope | None" = None

    def child(self) -> "Scope":
        return Scope(self.cache, dict(self.values), self)

    def get(self, name: str) -> str | None:
        value = self.values.get(name, self.cache.get(name))
        if value is None and name.endswith("_FOUND"):
            return "TRUE"  # a build that is worth scanning has its packages
        return UNKNOWN if value is None and _FROM_THE_MACHINE.fullmatch(name) else value

    def items(self, name: str) -> list[str]:
        return [item for item in (self.get(name) or "").split(";") if item]

    def expand(self, arguments: Sequence[Argument]) -> list[Argument]:
        expanded = []
        for text, quoted in arguments:
            for _ in range(5):
                if "$" not in text or len(text) > _LONGEST_VALUE:
                    break
                text = _REFERENCE.sub(lambda found: UNKNOWN if found[1] else self.get(found[2]) or "", text)
            if len(text) > _LONGEST_VALUE:
                text = UNKNOWN
            expanded += [Argument(text, True)] if quoted else [Argument(item) for item in text.split(";") if item]
        return expanded


@dataclass
class Condition:
    rest: list[Argument]
    scope: Scope
    exists: Callable[[str], Liveness]
    targets: Container[str]

    def evaluate(self) -> Liveness:
        try:
            liveness = self._either() if self.rest else Liveness.DEAD
        except (IndexError, ValueError, re.error, RecursionError):
            return Liveness.MAYBE
        return Liveness.MAYBE if self.rest else liveness

    def _take(self, word: str) -> bool:
        return bool(self.rest and self.rest[0] == Argument(word) and self.rest.pop(0))

    def _either(self) -> Liveness:
        liveness = self._negated()
        while self.rest and self.rest[0].text in ("AND", "OR"):
            combine = min if self.rest.pop(0).text == "AND" else max
            liveness = combine(liveness, self._negated())
        return liveness

    def _negated(self) -> Liveness:
        if self._take("NOT"):
            return Liveness(Liveness.LIVE - self._negated())
        if self._take("("):
            liveness = self._either()
            self._take(")")
            return liveness
        if self._take("DEFINED"):
            name = self.rest.pop(0).text
            return Liveness.MAYBE if self.scope.get(name) == UNKNOWN else _life(self.scope.get(name) is not None)
        if self._take("EXISTS"):
            return self.exists(self.rest.pop(0).text)
        if self._take("TARGET"):
            return _life(self.rest.pop(0).text in self.targets)
        if any(self._take(word) for word in ("COMMAND", "POLICY", "IS_DIRECTORY", "IS_ABSOLUTE")):
            self.rest.pop(0)
            return Liveness.MAYBE
        left = self.rest.pop(0)
        if self.rest and self.rest[0].text in _BINARY:
            return self._compare(self._value(left), self.rest.pop(0).text, self.rest.pop(0))
        constant = left.text.upper() in ("ON", "YES", "TRUE", "Y") or left.text.isdigit()
        value = left.text if constant or UNKNOWN in left.text else self.scope.get(left.text) or ""
        return Liveness.MAYBE if UNKNOWN in value else _life(is_true(value))

    def _value(self, argument: Argument) -> str:
        value = None if argument.quoted else self.scope.get(argument.text)
        return argument.text if value is None else value

    def _compare(self, left: str, word: str, argument: Argument) -> Liveness:
        right = self._value(argument)
        if UNKNOWN in left + right:
            return Liveness.MAYBE
        if word == "STREQUAL":
            return _life(left == right)
        if word == "IN_LIST":
            return _life(left in self.scope.items(argument.text))
        if word == "MATCHES":
            found = re.search(argument.text.replace("\\\\", "\\"), left)
            for index, group in enumerate([found[0], *found.groups()] if found else []):
                self.scope.values[f"CMAKE_MATCH_{index}"] = group or ""
            return _life(bool(found))
        numbers = [([int(part) for part in side.split(".")] + [0] * 4)[:4] for side in (left, right)]
        return _life(_ORDERS[word.removeprefix("VERSION_")](*numbers))
