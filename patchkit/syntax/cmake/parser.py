"""Splits a CMake file into its commands."""

import re
from functools import lru_cache
from typing import NamedTuple

_PIECE = re.compile(
    r'#\[(?P<a>=*)\[[\s\S]*?\](?P=a)\]|#[^\n]*|"(?P<quoted>(?:[^"\\]|\\[\s\S])*+)"'
    r'|\[(?P<b>=*)\[(?P<bracketed>[\s\S]*?)\](?P=b)\]|[()]|(?:[^\s()#"\\]|\\.)(?:[^\s()#"\\]|\\.|"[^"\n]*")*+'
)
_NESTING = {"(": 1, ")": -1}


class Argument(NamedTuple):
    text: str
    quoted: bool = False


class Call(NamedTuple):
    name: str
    arguments: tuple[Argument, ...]
    start: int
    end: int


@lru_cache(maxsize=64)
def parse(text: str) -> tuple[Call, ...]:
    calls = []
    name, start, depth = "", 0, 0
    arguments: list[Argument] = []
    for piece in _PIECE.finditer(text):
        word = piece[0]
        if word[0] == "#":
            continue
        if depth == 0:
            if word == "(":
                depth, arguments = 1, []
            else:
                name, start = word.lstrip("\ufeff").lower(), piece.start()
            continue
        depth += _NESTING.get(word, 0)
        if depth == 0:
            calls.append(Call(name, tuple(arguments), start, piece.end()))
        else:
            arguments.append(_argument(piece))
    return tuple(calls)


def _argument(piece: re.Match[str]) -> Argument:
    for form in ("quoted", "bracketed"):
        if piece[form] is not None:
            return Argument(piece[form], quoted=True)
    return Argument(piece[0])


def block_parts(calls: tuple[Call, ...], opening: int) -> list[int]:
    """The indexes of a block's opening call, its `elseif` and `else` calls, and its end."""
    kind = calls[opening].name
    parts, depth = [opening], 0
    for index in range(opening + 1, len(calls)):
        name = calls[index].name
        if depth == 0 and name == f"end{kind}":
            return [*parts, index]
        if depth == 0 and kind == "if" and name in ("elseif", "else"):
            parts.append(index)
        if name == kind:
            depth += 1
        elif name == f"end{kind}":
            depth -= 1
    return [*parts, len(calls)]
