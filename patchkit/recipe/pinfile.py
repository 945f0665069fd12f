"""Finds a pin in a file: the value of a variable in Make, shell or CMake, or the file's only line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.syntax.languages import Language, language_of

# A commented-out assignment may span lines only in CMake. Strings are matched so that a `#` in one starts nothing.
_CMAKE_COMMENT = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*")|#\[(?P<fence>=*)\[.*?\](?P=fence)\]|#[^\n]*', re.DOTALL)
_KEYWORDS = r"(?:(?:export|override|readonly|local|declare|typeset|ARG|ENV|-\w+)[ \t]+)*"
_VALUE = r""""[^"\n]*"|'[^'\n]*'|[^\s;#]*"""
_REST_OF_LINE = re.compile(r"[ \t]*(?:[#;].*|\\|&&.*)?\r?$", re.MULTILINE)


class Span(NamedTuple):
    start: int
    end: int


def only_lines(text: str) -> list[Span]:
    """The lines that are neither blank nor a comment, without the space and any comment around them."""
    lines = re.finditer(r"(?m)^[ \t]*([^\s#].*?)(?:[ \t]+#.*|[ \t\r]*)$", text)
    return [Span(*line.span(1)) for line in lines]


def assigned_values(text: str, variable: str, path: str) -> list[Span]:
    """What each assignment gives `variable`, without quotes. Those that pass on its own value are left out."""
    name = re.escape(variable)
    if language_of(path) is Language.CMAKE:
        spans = _cmake_values(text, name)
    else:
        spans = _script_values(text, name)
    own_value = re.compile(rf"\$(?:{name}|\{{{name}\}}|\({name}\)|ENV\{{{name}\}})")
    values = (_default(text, _unquoted(text, span), name) for span in spans)
    return [span for span in values if not own_value.fullmatch(text, *span)]


def _cmake_values(text: str, name: str) -> Iterator[Span]:
    code = _CMAKE_COMMENT.sub(lambda found: found["string"] or " " * len(found[0]), text)
    for call in re.finditer(rf"""(?m)^[ \t]*(?i:set)[ \t]*\(\s*{name}\s+("[^"]*"|[^\s)]+)""", code):
        yield Span(*call.span(1))


def _script_values(text: str, name: str) -> Iterator[Span]:
    assignment = re.compile(rf"(?m)^[ \t]*{_KEYWORDS}{name}[ \t]*(?P<operator>[?+!]?=|:{{1,3}}=)[ \t]*({_VALUE})")
    for found in assignment.finditer(text):
        if found["operator"] in ("+=", "!="):
            yield Span(found.start("operator"), found.end())  # no plain value, so the caller refuses it
        elif _REST_OF_LINE.match(text, found.end()):
            yield Span(*found.span(2))
        else:
            yield Span(found.start(2), found.end() + len(text[found.end() :].partition("\n")[0].rstrip()))
    # The shell's `: "${NAME:=value}"`.
    for found in re.finditer(rf"(?m)^[ \t]*:[ \t]+({_VALUE})", text):
        if re.match(rf'"?\$\{{{name}:?=', found[1]):
            yield Span(*found.span(1))


def _unquoted(text: str, span: Span) -> Span:
    value = text[span.start : span.end]
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return Span(span.start + 1, span.end - 1)
    return span


def _default(text: str, span: Span, name: str) -> Span:
    """Of `${NAME:-value}`, the value."""
    found = re.compile(rf"\$\{{{name}:?[-=](.*)\}}").fullmatch(text, *span)
    if found:
        return _unquoted(text, Span(*found.span(1)))
    return span
