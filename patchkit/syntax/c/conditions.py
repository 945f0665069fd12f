"""Follows a file's `#if` branches and `#define`s, to tell which of its text is compiled."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from patchkit.syntax.c.expressions import Macro, Macros, evaluate
from patchkit.syntax.c.masking import Directive, code_only, directives

_DEFINE = re.compile(r"(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
OPENS = ("if", "ifdef", "ifndef")
CONTINUES = ("elif", "elifdef", "elifndef", "else")


class Liveness(IntEnum):
    """Whether text is compiled. It is a logic of three values: `min` is "and", and `max` is "or"."""

    DEAD = 0
    MAYBE = 1
    LIVE = 2

    @staticmethod
    def of(answer: int | None) -> "Liveness":
        """None stands for "cannot tell"."""
        if answer is None:
            return Liveness.MAYBE
        return Liveness.LIVE if answer else Liveness.DEAD

    @property
    def opposite(self) -> "Liveness":
        return _OPPOSITES[self]


_OPPOSITES = (Liveness.LIVE, Liveness.MAYBE, Liveness.DEAD)


class Stretch(NamedTuple):
    """The text from `start` up to `directive`, or up to the file's end where that is None."""

    start: int
    end: int
    liveness: Liveness
    directive: Directive | None


@dataclass
class _Chain:
    """An open `#if`, with the branches seen so far."""

    outside: Liveness
    taken: Liveness = Liveness.DEAD
    defined: list[set[str]] = field(default_factory=list)
    """The names that each branch which may be taken defines."""


@lru_cache(maxsize=8192)  # each header is walked once for each GPU family
def parse_define(argument: str) -> tuple[str, Macro] | None:
    match = _DEFINE.match(argument)
    if not match:
        return None
    name, parameters, body = match.groups()
    if parameters is None:
        return name, Macro(body.strip())
    return name, Macro(body.strip(), tuple(word.strip() for word in parameters.split(",") if word.strip()))


def _truth(directive: Directive, macros: Macros) -> Liveness:
    if directive.name == "else":
        return Liveness.LIVE
    if not directive.name.endswith("def"):
        return Liveness.of(evaluate(directive.argument, macros))
    name = "".join(directive.argument.split()[:1])
    is_defined = Liveness.of(macros.defined(name))
    if directive.name.endswith("ndef"):
        return is_defined.opposite
    return is_defined


def _enter_branch(chain: _Chain, directive: Directive, macros: Macros) -> Liveness:
    reached = min(chain.outside, chain.taken.opposite)
    if not reached:
        return Liveness.DEAD
    truth = _truth(directive, macros)
    chain.taken = max(chain.taken, truth)
    if truth:
        chain.defined.append(set())
    return min(reached, truth)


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


def _define(name: str, macro: Macro, liveness: Liveness, macros: Macros) -> None:
    if liveness == Liveness.LIVE:
        macros.known[name] = macro
    else:
        macros.known[name] = Macro(certain=macros.defined(name) is True)


def _undefine(name: str, liveness: Liveness, macros: Macros) -> None:
    if liveness == Liveness.LIVE:
        macros.known[name] = None
    elif macros.defined(name) is not False:
        macros.known[name] = Macro(certain=False)


def _record(directive: Directive, liveness: Liveness, macros: Macros, chains: list[_Chain]) -> None:
    parsed = parse_define(directive.argument)
    if parsed is None:
        return
    name, macro = parsed
    in_branch = chains[-1].defined[-1] if chains else set()
    if directive.name == "define":
        _define(name, macro, liveness, macros)
        in_branch.add(name)
    else:
        _undefine(name, liveness, macros)
        in_branch.discard(name)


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
            liveness = _enter_branch(chains[-1], directive, macros)
        elif chains and directive.name == "endif":
            liveness = _close(chains, macros)
        elif liveness and directive.name in ("define", "undef"):
            _record(directive, liveness, macros, chains)
    yield Stretch(position, length, liveness, None)


def life_at(text: str, offset: int, macros: Macros) -> Liveness:
    for stretch in walk(directives(code_only(text)), len(text), macros):
        if stretch.directive is None or offset < stretch.directive.end:
            return stretch.liveness
    raise AssertionError("the last stretch has no directive")


class Branch(NamedTuple):
    """One branch of an `#if`."""

    chain: tuple[Directive, ...]
    """From the `#if` to the `#endif`."""
    number: int

    @property
    def opening(self) -> Directive:
        return self.chain[self.number]

    @property
    def closing(self) -> Directive:
        return self.chain[self.number + 1]


def branches_around(found: Iterable[Directive], offset: int) -> list[Branch]:
    """Innermost first."""
    around = []
    chains: list[list[Directive]] = []
    for directive in found:
        if directive.name in OPENS:
            chains.append([directive])
        elif chains and directive.name in CONTINUES:
            chains[-1].append(directive)
        elif chains and directive.name == "endif":
            chain = (*chains.pop(), directive)
            branches = [Branch(chain, number) for number in range(len(chain) - 1)]
            around += [branch for branch in branches if branch.opening.end <= offset < branch.closing.start]
    return around
