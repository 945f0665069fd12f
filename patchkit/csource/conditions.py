"""Follows a file's `#if` branches and `#define`s, to tell which of its text is compiled."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from patchkit.csource.expressions import Macro, Macros, evaluate
from patchkit.csource.masking import Directive, code_only, directives

_DEFINE = re.compile(r"(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
OPENS = ("if", "ifdef", "ifndef")
CONTINUES = ("elif", "elifdef", "elifndef", "else")


class Life(IntEnum):
    DEAD = 0
    MAYBE = 1
    LIVE = 2


class Stretch(NamedTuple):
    """The text from `start` up to `directive`, or up to the file's end where that is None."""

    start: int
    end: int
    life: Life
    directive: Directive | None


@dataclass
class _Chain:
    outside: Life
    taken: Life = Life.DEAD


def parse_define(argument: str) -> tuple[str, Macro] | None:
    match = _DEFINE.match(argument)
    if not match:
        return None
    parameters = None if match[2] is None else tuple(name.strip() for name in match[2].split(",") if name.strip())
    return match[1], Macro(match[3].strip(), parameters)


def _truth(directive: Directive, macros: Macros) -> Life:
    value: int | None
    if directive.name == "else":
        value = 1
    elif directive.name.endswith("def"):
        value = macros.defined(directive.argument.split()[0] if directive.argument else "")
        if value is not None and directive.name.endswith("ndef"):
            value = not value
    else:
        value = evaluate(directive.argument, macros)
    return Life.MAYBE if value is None else Life.LIVE if value else Life.DEAD


def _record(directive: Directive, life: Life, macros: Macros) -> None:
    parsed = parse_define(directive.argument)
    if parsed is None:
        return
    name, macro = parsed
    if life == Life.LIVE:
        macros.known[name] = macro if directive.name == "define" else None
    elif directive.name == "define":
        macros.known[name] = Macro(certain=macros.defined(name) is True)
    elif macros.defined(name) is not False:
        macros.known[name] = Macro(certain=False)


def walk(found: Iterable[Directive], length: int, macros: Macros, life: Life = Life.LIVE) -> Iterator[Stretch]:
    """Each stretch is yielded before its directive takes effect, so a caller can follow an `#include`."""
    chains: list[_Chain] = []
    position = 0
    for directive in found:
        yield Stretch(position, directive.start, life, directive)
        position = directive.end
        if directive.name in OPENS:
            chains.append(_Chain(life))
        if chains and directive.name in OPENS + CONTINUES:
            chain = chains[-1]
            reached = min(chain.outside, Life(Life.LIVE - chain.taken))
            truth = _truth(directive, macros) if reached else Life.DEAD
            life, chain.taken = min(reached, truth), max(chain.taken, truth)
        elif chains and directive.name == "endif":
            life = chains.pop().outside
        elif life and directive.name in ("define", "undef"):
            _record(directive, life, macros)
    yield Stretch(position, length, life, None)


def life_at(text: str, offset: int, macros: Macros) -> Life:
    for stretch in walk(directives(code_only(text)), len(text), macros):
        if stretch.directive is None or offset < stretch.directive.end:
            return stretch.life
    raise AssertionError("the last stretch has no directive")
