"""Reads a call's arguments as the preprocessor does: only parentheses protect a comma."""

import re

_OPENING = re.compile(r"[\s\\]*\(")
_MARK = re.compile(r"[(),]|\n[ \t]*#")


def call_arguments(code: str, after_name: int) -> tuple[list[str], int] | None:
    """The arguments and the offset of the closing parenthesis. None where there is no call, or an #if cuts it."""
    opening = _OPENING.match(code, after_name)
    if opening is None:
        return None
    arguments: list[str] = []
    depth, start = 1, opening.end()
    for mark in _MARK.finditer(code, start):
        if mark[0][0] == "\n":
            return None
        if mark[0] == "(":
            depth += 1
        elif depth == 1:
            arguments.append(code[start : mark.start()].strip(" \t\r\n\\"))
            start = mark.end()
        if mark[0] == ")":
            depth -= 1
        if depth == 0:
            if arguments == [""]:
                arguments.clear()
            return arguments, mark.start()
    return None
