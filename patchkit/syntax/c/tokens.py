"""Splits C, C++ and CUDA text into tokens, and other languages more roughly. Any text is accepted."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.syntax.languages import Language

COMMENT = r"//(?:[^\n\\]|\\\r?\n|\\)*+|/\*[\s\S]*?(?:\*/|\Z)"
RAW_STRING = r'R"(?P<fence>[^\s()\\]{0,16})\([\s\S]*?(?:\)(?P=fence)"|\Z)'
STRING = r'"(?:[^"\\\n]|\\\r\n|\\[\s\S])*+"?'
CHARACTER = r"'(?:[^'\\\n]|\\.){1,10}'"
NUMBER = r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*+"
# `>>` stays two tokens, so that it matches however a nested template was closed.
_OPERATOR = r"\.\.\.|->|::|\+\+|--|&&|\|\||<<|##|[-+*/%&|^!=<>]=|\S"
# A line's continuation, and a byte order mark.
_INVISIBLE = r"\\\r?\n|\ufeff"
# Not in `$#` or `${#list}`.
_HASH_COMMENT = r"(?<![^\s(),\ufeff])#[^\n]*"

_C_TOKEN = re.compile(
    rf"(?P<skip>{COMMENT}|{_INVISIBLE})|(?P<newline>\n)|(?:u8|[uUL])?{RAW_STRING}|{STRING}|{CHARACTER}|{NUMBER}|\w+"
    rf"|{_OPERATOR}"
)
_SCRIPT_TOKEN = re.compile(
    rf"(?P<skip>{_HASH_COMMENT}|{_INVISIBLE})|(?P<newline>\n)|{STRING}|'[^'\n]*'|\w+|{_OPERATOR}"
)
# With no comments and no strings, nothing can hide text from a search.
_PLAIN_TOKEN = re.compile(r"(?P<skip>\ufeff)|(?P<newline>\n)|\w+|\S")

OPENERS = frozenset("([{")
CLOSERS = frozenset(")]}")


class Token(NamedTuple):
    text: str
    start: int
    end: int
    directive: int = 0
    """Which preprocessor directive it is part of, counted from 1; 0 for ordinary code."""
    line: int = 0
    """Where a newline ends a statement: which line it is on, lines that go on counted as one."""


def tokenize(text: str, start: int = 0, end: int | None = None, language: Language = Language.C) -> list[Token]:
    """Layout and comments are dropped."""
    if end is None:
        end = len(text)
    if language.has_c_syntax:
        return _c_tokens(_C_TOKEN.finditer(text, start, end))
    if language.has_hash_comments:
        return _line_tokens(_SCRIPT_TOKEN.finditer(text, start, end))
    return _line_tokens(_PLAIN_TOKEN.finditer(text, start, end))


def _c_tokens(matches: Iterator[re.Match[str]]) -> list[Token]:
    tokens = []
    directive = 0
    directive_count = 0
    line_is_empty = True
    for match in matches:
        kind = match.lastgroup
        if kind == "newline":
            directive = 0
            line_is_empty = True
        elif kind != "skip":
            word = match[0]
            if line_is_empty and word == "#":
                directive_count += 1
                directive = directive_count
            line_is_empty = False
            tokens.append(Token(word, match.start(), match.end(), directive))
    return tokens


def _line_tokens(matches: Iterator[re.Match[str]]) -> list[Token]:
    tokens = []
    line = 0
    # Braces do not count: in a shell they hold whole statements.
    depth = 0
    for match in matches:
        word = match[0]
        if word in ("(", "["):
            depth += 1
        elif word in (")", "]"):
            depth = max(depth - 1, 0)
        if match.lastgroup is None:
            tokens.append(Token(word, match.start(), match.end(), line=line))
        elif match.lastgroup == "newline" and depth == 0:
            line += 1
    return tokens


def words(text: str, language: Language = Language.C) -> list[str]:
    if language.has_c_syntax:  # the merge asks very often, and needs no places
        return [match[0] for match in _C_TOKEN.finditer(text) if match.lastgroup not in ("newline", "skip")]
    return [token.text for token in tokenize(text, language=language)]


def line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """The offset after the newline that ends the line at `offset`."""
    return text.find("\n", offset) + 1 or len(text)
