"""Puts a statement, an `if` or a function under `#if !defined(...)`."""

import re

from patchkit.patching.model import Around
from patchkit.syntax.c.conditions import CONTINUES, OPENS, Liveness, life_at
from patchkit.syntax.c.definitions import Definition, enclosing
from patchkit.syntax.c.expressions import Macro, Macros
from patchkit.syntax.c.masking import code_only, directives
from patchkit.syntax.c.statements import statements_around
from patchkit.syntax.c.tokens import Token, line_start, tokenize
from patchkit.syntax.splice import Splice, lines_after, lines_before


class CannotGuard(Exception):
    """The reason why no guard is safe here."""


def guarded_span(text: str, start: int, end: int, around: Around) -> tuple[int, int]:
    """What the guard must hold. For an `if` with an `else`, it ends after that word: the other branch stays."""
    function = _function_around(text, start)
    if function is None:
        if around != Around.STATEMENT:
            raise CannotGuard(f"no {around} encloses the match")
        return _declaration(text, start, end)
    if around == Around.FUNCTION:
        return function.start, function.end

    code = _code_of(text, function)
    statements = statements_around(code, start, end)
    if around == Around.IF:
        statements = [statement for statement in statements if code[statement.first].text == "if"]
    if not statements:
        raise CannotGuard(f"no `{around}` encloses the match")
    statement = statements[0]
    if around == Around.IF and statement.else_at is not None:
        if start > code[statement.else_at].start:
            raise CannotGuard("the match is in an `else` branch")
        return code[statement.first].start, code[statement.else_at].end
    if statement.is_sole_body:
        raise CannotGuard(
            f"that {around} is the unbraced body of another; "
            "with it guarded out, the next statement would become that body"
        )
    return code[statement.first].start, code[statement.last].end


def is_unbraced_body(text: str, offset: int) -> bool:
    function = _function_around(text, offset)
    if function is None:
        return False
    statements = statements_around(_code_of(text, function), offset, offset + 1)
    return bool(statements) and statements[0].is_sole_body


def _function_around(text: str, offset: int) -> Definition | None:
    """The innermost."""
    for definition in reversed(enclosing(text, offset)):
        if definition.kind == "function":
            return definition
    return None


def _code_of(text: str, function: Definition) -> list[Token]:
    return [token for token in tokenize(text, function.start, function.end) if not token.directive]


def _declaration(text: str, start: int, end: int) -> tuple[int, int]:
    """Outside functions, a statement is a directive or a declaration."""
    code = code_only(text)
    first = max(code.rfind(mark, 0, start) + 1 for mark in ";{}")
    for directive in directives(code):
        if directive.start <= start < directive.end:
            return directive.start, directive.start + len(code[directive.start : directive.end].rstrip())
        if directive.end <= start:
            first = max(first, directive.end)
    last = code.find(";", end - 1) + 1
    if not last or code.count("{", first, last) != code.count("}", first, last):
        raise CannotGuard("no statement encloses the match")
    return len(code) - len(code[first:].lstrip()), last


def is_guarded(text: str, offset: int, macros: list[str]) -> bool:
    return all(life_at(text, offset, Macros({name: Macro("1")})) == Liveness.DEAD for name in macros)


def _condition(macros: list[str]) -> str:
    return " && ".join(f"!defined({name})" for name in macros)


def _crosses_conditional(code: str) -> bool:
    """Whether `code` holds only a part of some `#if ... #endif`."""
    depth = 0
    for directive in directives(code):
        if directive.name in OPENS:
            depth += 1
        elif depth == 0 and directive.name in (*CONTINUES, "endif"):
            return True
        elif directive.name == "endif":
            depth -= 1
    return depth > 0


def guard(text: str, start: int, end: int, macros: list[str]) -> list[Splice]:
    if _crosses_conditional(code_only(text)[start:end]):
        raise CannotGuard("the guard would cross another #if")
    condition = _condition(macros)
    return [
        lines_before(text, start, f"#if {condition}\n"),
        lines_after(text, end, f"#endif // {condition}\n"),
    ]


def unguard(text: str, start: int, end: int, macros: list[str]) -> list[Splice]:
    """The reverse of `guard`, where it wrote whole lines."""
    condition = re.escape(_condition(macros))
    line_above = line_start(text, max(line_start(text, start) - 1, 0))
    opening = re.compile(rf"(#if {condition}\r?\n)[ \t]*\Z").search(text, line_above, start)
    closing = re.compile(rf"[^\n]*\n(#endif // {condition}\r?\n)").match(text, end)
    if not opening or not closing:
        return []
    return [Splice(*opening.span(1), ""), Splice(*closing.span(1), "")]
