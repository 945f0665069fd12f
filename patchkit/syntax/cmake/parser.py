"""Splits a CMake file into its commands."""

import re
from functools import lru_cache
from typing import NamedTuple

_PIECE = re.compile(
    r'#\[(?P<a>=*)\[[\s\S]*?\](?P=a)\]|#[^\n]*|"(?P<quoted>(?:[^"\\]|\\[\s\S])*+)"'
    r'|\[(?P<b>=*)\[(?P<bracketed>[\s\S]*?)\](?P=b)\]|[()]|(?:[^\s()#"\\]|\\.)(?:[^\s()#"\\]|\\.|"[^"\n]*")*+'
)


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
        depth += (word == "(") - (word == ")")
        literal = piece["quoted"] if piece["quoted"] is not None else piece["bracketed"]
        if depth == 0:
            calls.append(Call(name, tuple(arguments), start, piece.end()))
        else:
            arguments.append(Argument(word) if literal is None else Argument(literal, quoted=True))
    return tuple(calls)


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
        depth += (name == kind) - (name == f"end{kind}")
    return [*parts, len(calls)]
