"""Puts a statement, an `if` or a function under `#if !defined(...)`."""

import re

from patchkit.syntax.c.conditions import CONTINUES, OPENS, Liveness, life_at
from patchkit.syntax.c.definitions import enclosing
from patchkit.syntax.c.expressions import Macro, Macros
from patchkit.syntax.c.masking import code_only, directives
from patchkit.syntax.c.statements import statements_around
from patchkit.syntax.c.tokens import tokenize
from patchkit.syntax.splice import Splice, lines_after, lines_before


class CannotGuard(Exception):
    """The reason why no guard is safe here."""


def guarded_span(text: str, start: int, end: int, around: str) -> tuple[int, int]:
    """What the guard must hold. For an `if` with an `else`, it ends after that word: the other branch stays."""
    functions = [found for found in enclosing(text, start) if found.kind == "function"]
    if not functions:
        return _declaration(text, start, end, around)
    function = functions[-1]
    if around == "function":
        return function.start, function.end
    code = [token for token in tokenize(text, function.start, function.end) if not token.directive]
    for statement in statements_around(code, start, end):
        if around == "if" and code[statement.first].text != "if":
            continue
        if around == "if" and statement.else_at is not None:
            if start > code[statement.else_at].start:
                raise CannotGuard("the match is in an `else` branch")
            return code[statement.first].start, code[statement.else_at].end
        if statement.is_sole_body:
            raise CannotGuard(f"that {around} is the unbraced body of another; the next statement would take its place")
        return code[statement.first].start, code[statement.last].end
    raise CannotGuard(f"no {'`if`' if around == 'if' else around} encloses the match")


def is_unbraced_body(text: str, offset: int) -> bool:
    for function in [found for found in enclosing(text, offset) if found.kind == "function"][-1:]:
        code = [token for token in tokenize(text, function.start, function.end) if not token.directive]
        return any(statement.is_sole_body for statement in statements_around(code, offset, offset + 1)[:1])
    return False


def _declaration(text: str, start: int, end: int, around: str) -> tuple[int, int]:
    """Outside functions, a statement is a directive or a declaration."""
    if around != "statement":
        raise CannotGuard(f"no {around} encloses the match")
    code = code_only(text)
    found = list(directives(code))
    for directive in found:
        if directive.start <= start < directive.end:
            return directive.start, directive.start + len(code[directive.start : directive.end].rstrip())
    first = max(*(code.rfind(mark, 0, start) + 1 for mark in ";{}"), *(d.end for d in found if d.end <= start))
    last = code.find(";", end - 1) + 1
    if not last or code.count("{", first, last) != code.count("}", first, last):
        raise CannotGuard("no statement encloses the match")
    return len(code) - len(code[first:].lstrip()), last


def is_guarded(text: str, offset: int, macros: list[str]) -> bool:
    return all(life_at(text, offset, Macros({name: Macro("1")})) == Liveness.DEAD for name in macros)


def _condition(macros: list[str]) -> str:
    return " && ".join(f"!defined({name})" for name in macros)


def guard(text: str, start: int, end: int, macros: list[str]) -> list[Splice]:
    depth = 0
    for directive in directives(code_only(text)[start:end]):
        depth += (directive.name in OPENS) - (directive.name == "endif")
        if depth < 0 or (depth == 0 and directive.name in CONTINUES):
            depth = -1
            break
    if depth:
        raise CannotGuard("the guard would cross another #if")
    condition = _condition(macros)
    return [
        lines_before(text, start, f"#if {condition}\n"),
        lines_after(text, end, f"#endif // {condition}\n"),
    ]


def unguard(text: str, start: int, end: int, macros: list[str]) -> list[Splice]:
    """The reverse of `guard`, where it wrote whole lines."""
    condition = re.escape(_condition(macros))
    opening = re.compile(rf"(#if {condition}\r?\n)[ \t]*\Z").search(text, max(start - 400, 0), start)
    closing = re.compile(rf"[^\n]*\n(#endif // {condition}\r?\n)").match(text, end)
    return [Splice(*opening.span(1), ""), Splice(*closing.span(1), "")] if opening and closing else []
