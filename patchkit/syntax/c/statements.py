"""Finds the statement or the `if` around a place in a function."""

from dataclasses import dataclass

from patchkit.syntax.c.tokens import CLOSERS, OPENERS, Token

_HEADED = ("if", "for", "while", "switch", "catch")
_NESTING = dict.fromkeys(OPENERS, 1) | dict.fromkeys(CLOSERS, -1)


@dataclass(frozen=True)
class Statement:
    """Token indexes; `last` is inclusive."""

    first: int
    last: int
    is_sole_body: bool
    """It is the unbraced body of an `if`, `else` or loop: without it, the next statement would be."""
    else_at: int | None = None


class _Reader:
    def __init__(self, tokens: list[Token]) -> None:
        self.words = [token.text for token in tokens]
        self.found: list[Statement] = []

    def closer(self, index: int) -> int:
        depth = 0
        while True:
            depth += _NESTING.get(self.words[index], 0)
            if depth <= 0:
                return index
            index += 1

    def block(self, index: int) -> int:
        index += 1
        while self.words[index] != "}":
            index = self.statement(index) + 1
        return index

    def statement(self, first: int, is_sole_body: bool = False) -> int:
        words, else_at = self.words, None
        word = words[first]
        if word == "case" or (word.isidentifier() and words[first + 1] == ":"):
            return words.index(":", first)
        if word == "{":
            last = self.block(first)
        elif word in _HEADED:
            last = self.statement(self.closer(words.index("(", first)) + 1, is_sole_body=True)
            if word == "if" and words[last + 1] == "else":
                else_at = last + 1
                last = self.statement(else_at + 1, is_sole_body=True)
        elif word == "try":
            last = self.statement(first + 1, is_sole_body=True)
        elif word == "do":
            last = words.index(";", self.statement(first + 1, is_sole_body=True) + 1)
        else:
            last = self.simple(first)
        self.found.append(Statement(first, last, is_sole_body, else_at))
        return last

    def simple(self, index: int) -> int:
        words, depth = self.words, 0
        start = index
        while depth or words[index] != ";":
            if words[index] == "{" and words[index - 1] in (")", "]", "mutable"):
                index = self.block(index)  # a lambda's body
            else:
                depth += _NESTING.get(words[index], 0)
            # A macro that brings its own semicolon ends where the block does, or the next statement begins.
            if depth == 0 and words[index + 1] in ("}", "return", *_HEADED):
                return index
            if depth < 0:
                raise ValueError(start)
            index += 1
        return index


def statements_around(code: list[Token], start: int, end: int) -> list[Statement]:
    """Innermost first. `code` is one function's tokens, directives left out. Empty where it cannot be read."""
    reader = _Reader(code)
    try:
        index = 0
        while reader.words[index] != "{" or reader.closer(index) != len(code) - 1:
            index = reader.closer(index) + 1
        reader.block(index)
    except (IndexError, ValueError, RecursionError):
        return []
    around = [s for s in reader.found if code[s.first].start <= start and end <= code[s.last].end]
    return sorted(around, key=lambda statement: statement.last - statement.first)
