"""Evaluates the condition of CMake's `if`, with three answers."""

import operator
import re
from collections.abc import Callable, Container
from dataclasses import dataclass

from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.parser import Argument
from patchkit.syntax.cmake.variables import Scope, is_open, is_true

_ORDERS = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}
_COMPARISONS = {"STREQUAL", "MATCHES", "IN_LIST", *_ORDERS, *(f"VERSION_{name}" for name in _ORDERS)}
_ASK_THE_MACHINE = ("COMMAND", "POLICY", "IS_DIRECTORY", "IS_ABSOLUTE")
_VERSION_PARTS = 4


@dataclass
class Condition:
    rest: list[Argument]
    scope: Scope
    exists: Callable[[str], Liveness]
    targets: Container[str]

    def evaluate(self) -> Liveness:
        if not self.rest:
            return Liveness.DEAD
        try:
            truth = self._chain()
        except (IndexError, ValueError, re.error, RecursionError):
            return Liveness.MAYBE
        if self.rest:
            return Liveness.MAYBE
        return truth

    def _take(self, keyword: str) -> bool:
        if self.rest[:1] != [Argument(keyword)]:
            return False
        del self.rest[0]
        return True

    def _chain(self) -> Liveness:
        """In CMake, AND binds no tighter than OR."""
        truth = self._term()
        while True:
            if self._take("AND"):
                truth = min(truth, self._term())
            elif self._take("OR"):
                truth = max(truth, self._term())
            else:
                return truth

    def _term(self) -> Liveness:
        if self._take("NOT"):
            return self._term().opposite
        if self._take("("):
            truth = self._chain()
            self._take(")")
            return truth
        if self._take("DEFINED"):
            return self._is_defined(self.rest.pop(0).text)
        if self._take("EXISTS"):
            return self.exists(self.rest.pop(0).text)
        if self._take("TARGET"):
            # Packages, and folders that were not entered, make targets too.
            return Liveness.of(self.rest.pop(0).text in self.targets or None)
        if any(self._take(keyword) for keyword in _ASK_THE_MACHINE):
            del self.rest[0]
            return Liveness.MAYBE
        left = self.rest.pop(0)
        if self.rest and self.rest[0].text in _COMPARISONS:
            return self._compare(self._value(left), self.rest.pop(0).text, self.rest.pop(0))
        return self._truth_of(left.text)

    def _is_defined(self, name: str) -> Liveness:
        value = self.scope.get(name)
        if is_open(value or "") or name.startswith(("ENV{", "CACHE{")):
            return Liveness.MAYBE
        return Liveness.of(value is not None)

    def _truth_of(self, word: str) -> Liveness:
        value = word
        is_constant = word.upper() in ("ON", "YES", "TRUE", "Y") or word.isdigit()
        if not is_constant and not is_open(word):
            value = self.scope.get(word) or ""
        if is_open(value):
            return Liveness.MAYBE
        return Liveness.of(is_true(value))

    def _value(self, argument: Argument) -> str:
        value = self.scope.get(argument.text)
        if argument.quoted or value is None:
            return argument.text
        return value

    def _compare(self, left: str, comparison: str, argument: Argument) -> Liveness:
        right = self._value(argument)
        if is_open(left + right):
            return Liveness.MAYBE
        if comparison == "STREQUAL":
            return Liveness.of(left == right)
        if comparison == "IN_LIST":
            return Liveness.of(left in self.scope.items(argument.text))
        if comparison == "MATCHES":
            return self._matches(left, argument.text)
        order = _ORDERS[comparison.removeprefix("VERSION_")]
        return Liveness.of(order(_numbers(left), _numbers(right)))

    def _matches(self, text: str, pattern: str) -> Liveness:
        found = re.search(pattern.replace("\\\\", "\\"), text)
        if found is None:
            return Liveness.DEAD
        for index, group in enumerate([found[0], *found.groups()]):
            self.scope.values[f"CMAKE_MATCH_{index}"] = group or ""
        return Liveness.LIVE


def _numbers(version: str) -> list[int]:
    parts = [int(part) for part in version.split(".")]
    return (parts + [0] * _VERSION_PARTS)[:_VERSION_PARTS]
