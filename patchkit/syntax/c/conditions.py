"""Follows a file's `#if` branches and `#define`s, to tell which of its text is compiled."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from patchkit.syntax.c.expressions import Macro, Macros, evaluate
from patchkit.syntax.c.masking import Directive, code_only, directives

_DEFINE = re.compile(r"(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
OPENS = ("if", "ifdef", "ifndef")
CONTINUES = ("elif", "elifdef", "elifndef", "else")


class Liveness(IntEnum):
    DEAD = 0
    MAYBE = 1
    LIVE = 2


class Stretch(NamedTuple):
    """The text from `start` up to `directive`, or up to the file's end where that is None."""

    start: int
    end: int
    liveness: Liveness
    directive: Directive | None


@dataclass
class _Chain:
    outside: Liveness
    taken: Liveness = Liveness.DEAD
    defined: list[set[str]] = field(default_factory=list)
    """The names that each branch which may be taken defines."""


def parse_define(argument: str) -> tuple[str, Macro] | None:
    match = _DEFINE.match(argument)
    if not match:
        return None
    parameters = None if match[2] is None else tuple(name.strip() for name in match[2].split(",") if name.strip())
    return match[1], Macro(match[3].strip(), parameters)


def _truth(directive: Directive, macros: Macros) -> Liveness:
    value: int | None
    if directive.name == "else":
        value = 1
    elif directive.name.endswith("def"):
        value = macros.defined(directive.argument.split()[0] if directive.argument else "")
        if value is not None and directive.name.endswith("ndef"):
            value = not value
    else:
        value = evaluate(directive.argument, macros)
    return Liveness.MAYBE if value is None else Liveness.LIVE if value else Liveness.DEAD


def _close(chains: list[_Chain], macros: Macros) -> Liveness:
    """What every possible branch defines is defined, whichever is taken."""
    chain = chains.pop()
    if chain.outside and chain.taken == Liveness.LIVE:
        for name in set.intersection(*chain.defined):
            if chains:
                chains[-1].defined[-1].add(name)
            if chain.outside == Liveness.LIVE and macros.defined(name) is None:
                macros.known[name] = Macro()
    return chain.outside


def _record(defines: bool, name: str, macro: Macro, liveness: Liveness, macros: Macros) -> None:
    if liveness == Liveness.LIVE:
        macros.known[name] = macro if defines else None
    elif defines:
        macros.known[name] = Macro(certain=macros.defined(name) is True)
    elif macros.defined(name) is not False:
        macros.known[name] = Macro(certain=False)


def walk(
    found: Iterable[Directive], length: int, macros: Macros, liveness: Liveness = Liveness.LIVE
) -> Iterator[Stretch]:
    """Each stretch is yielded before its directive takes effect, so a caller can follow an `#include`."""
    chains: list[_Chain] = []
    position = 0
    for directive in found:
        yield Stretch(position, directive.start, liveness, directive)
        position = directive.end
        if directive.name in OPENS:
            chains.append(_Chain(liveness))
        if chains and directive.name in OPENS + CONTINUES:
            chain = chains[-1]
            reached = min(chain.outside, Liveness(Liveness.LIVE - chain.taken))
            truth = _truth(directive, macros) if reached else Liveness.DEAD
            liveness, chain.taken = min(reached, truth), max(chain.taken, truth)
            chain.defined += [set()] if liveness else []
        elif chains and directive.name == "endif":
            liveness = _close(chains, macros)
        elif liveness and directive.name in ("define", "undef") and (parsed := parse_define(directive.argument)):
            _record(directive.name == "define", *parsed, liveness, macros)
            if chains:
                (chains[-1].defined[-1].add if directive.name == "define" else chains[-1].defined[-1].discard)(
                    parsed[0]
                )
    yield Stretch(position, length, liveness, None)


def life_at(text: str, offset: int, macros: Macros) -> Liveness:
    for stretch in walk(directives(code_only(text)), len(text), macros):
        if stretch.directive is None or offset < stretch.directive.end:
            return stretch.liveness
    raise AssertionError("the last stretch has no directive")
