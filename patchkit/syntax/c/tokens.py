"""Splits C, C++ and CUDA text into tokens. Layout and comments are dropped; any text is accepted."""

import re
from typing import NamedTuple

COMMENT = r"//(?:[^\n\\]|\\\r?\n|\\)*+|/\*[\s\S]*?(?:\*/|\Z)"
RAW_STRING = r'(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\([\s\S]*?(?:\)(?P=fence)"|\Z)'
STRING = r'"(?:[^"\\\n]|\\\r\n|\\[\s\S])*+"?'
CHARACTER = r"'(?:[^'\\\n]|\\.){1,10}'"
NUMBER = r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*+"
# `>>` stays two tokens, so that it matches however a nested template was closed.
_OPERATOR = r"\.\.\.|->|::|\+\+|--|&&|\|\||<<|##|[-+*/%&|^!=<>]=|\S"

_C_TOKEN = re.compile(
    rf"(?P<skip>{COMMENT}|\\\r?\n|\ufeff)|(?P<newline>\n)"
    rf"|{RAW_STRING}|{STRING}|{CHARACTER}|{NUMBER}|\w+|{_OPERATOR}"
)
_SCRIPT_TOKEN = re.compile(
    rf"(?P<skip>(?<![^\s(),])#[^\n]*|\\\r?\n|\ufeff)|(?P<newline>\n)|{STRING}|'[^'\n]*'|\w+|{_OPERATOR}"
)

OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")


class Token(NamedTuple):
    text: str
    start: int
    end: int
    directive: int = 0
    """Which preprocessor directive it is part of, counted from 1; 0 for ordinary code."""


def tokenize(text: str, start: int = 0, end: int | None = None, script: bool = False) -> list[Token]:
    """With `script`, `#` starts a comment as in CMake, Python and shell."""
    tokens = []
    directive = directives = 0
    line_is_empty = True
    for match in (_SCRIPT_TOKEN if script else _C_TOKEN).finditer(text, start, len(text) if end is None else end):
        kind = match.lastgroup
        if kind == "newline":
            directive, line_is_empty = 0, True
        elif kind != "skip":
            word = match[0]
            if line_is_empty and word == "#":
                directive = directives = directives + 1
            line_is_empty = False
            tokens.append(Token(word, match.start(), match.end(), directive))
    return tokens


def words(text: str, script: bool = False) -> list[str]:
    return [token.text for token in tokenize(text, script=script)]


def line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """The offset after the newline that ends the line at `offset`."""
    return text.find("\n", offset) + 1 or len(text)
