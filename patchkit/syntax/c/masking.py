"""Blanks what is not code, keeping every offset, so that plain searches can be trusted."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from patchkit.syntax.c.tokens import CHARACTER, COMMENT, RAW_STRING, STRING

# Each branch begins with a literal, which lets the search skip ordinary code quickly. One steps over 1'000'000.
_NOT_CODE = re.compile(rf"{COMMENT}|{RAW_STRING}|{STRING}|'(?<=[0-9a-fA-F]')(?<!u8')|{CHARACTER}|\ufeff")
_DIRECTIVE = re.compile(r"\n[ \t]*(#[ \t]*(\w*)((?:[^\n\\]++|\\\r?\n|\\)*+))")
_VISIBLE = re.compile(r"[^\n]")


class Directive(NamedTuple):
    name: str
    argument: str
    start: int
    end: int


def blank(text: str) -> str:
    if "\n" in text:
        return _VISIBLE.sub(" ", text)
    return " " * len(text)


def _mask(match: re.Match[str]) -> str:
    found = match[0]
    if found == "'":
        return found
    if found[0] in "/\ufeff" or len(found) == 1:
        return " " * len(found)
    return '"' + " " * (len(found) - 2) + '"'


@lru_cache(maxsize=8)
def code_only(text: str) -> str:
    """`text` with comments, and the inside of literals, turned into spaces."""
    return _NOT_CODE.sub(_mask, text)


def directives(code: str) -> Iterator[Directive]:
    """The preprocessor directives of text that `code_only` has masked."""
    for match in _DIRECTIVE.finditer("\n" + code):
        argument = match[3].replace("\\\r\n", " ").replace("\\\n", " ").strip()
        yield Directive(match[2], argument, match.start(1) - 1, match.end() - 1)
