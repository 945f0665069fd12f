"""Reads a call's arguments as the preprocessor does: only parentheses protect a comma."""

import re

_OPENING = re.compile(r"[\s\\]*\(")
_MARK = re.compile(r"[(),]|\n[ \t]*#")
_ANGLE = re.compile(r"\s*<(?!<)")
_TEMPLATE_MARK = re.compile(r"[<>(),;{]")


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


def template_arguments(code: str, after_name: int) -> list[str] | None:
    """None where no `<...>` follows. The `<<<` of a kernel's launch is none."""
    opening = _ANGLE.match(code, after_name)
    if opening is None:
        return None
    arguments = []
    angles, parentheses, start = 1, 0, opening.end()
    for mark in _TEMPLATE_MARK.finditer(code, start):
        if mark[0] in ";{":
            return None
        parentheses += {"(": 1, ")": -1}.get(mark[0], 0)
        if not parentheses:
            angles += {"<": 1, ">": -1}.get(mark[0], 0)
        if angles == 0 or (mark[0] == "," and angles == 1 and not parentheses):
            arguments.append(code[start : mark.start()].strip())
            start = mark.end()
        if angles == 0:
            return arguments
    return None
