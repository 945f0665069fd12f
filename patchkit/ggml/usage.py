"""Where a HIP build really uses a name, and whether the tree provides it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.c.conditions import Liveness, parse_define
from patchkit.syntax.c.definitions import definitions, enclosing_function
from patchkit.syntax.c.roles import Occurrence, enclosing_calls

_ONLY_IF_USED = re.compile(r"\b(static|inline|template|__forceinline__|__device__)\b")
# Kernels are a few calls away from a dispatcher. A longer chain is left undecided.
_LONGEST_CALL_CHAIN = 12


class Usage(NamedTuple):
    places: list[Place]
    """Each place's liveness is that of the use: inside a macro, it also depends on the macro being used."""
    provided: Liveness

    @property
    def unprovided(self) -> list[Place]:
        """Where both a use and the definition depend on something unknown, it is most likely the same thing."""
        return [place for place in self.places if place.liveness > self.provided]


class Call(NamedTuple):
    place: Place
    arguments: list[str]
    closing: int


def strongest(places: Iterable[Place]) -> Liveness:
    return max((place.liveness for place in places), default=Liveness.DEAD)


def occurrence(place: Place, name: str) -> Occurrence:
    """A directive is read by itself, and code from the directive before it."""
    if place.directive:
        return Occurrence(place.file.code, place.offset, name, place.directive.start)
    return Occurrence(place.file.code, place.offset, name, place.stretch_start)


def _is_dropped_argument(view: HipView, place: Place) -> bool:
    """The shim turns some calls into constants, and their arguments vanish."""
    for callee, position in enclosing_calls(place.file.code, place.offset):
        for macro, _ in view.definitions_of(callee):
            parameter = "".join((macro.parameters or ())[position : position + 1])
            if parameter.isidentifier() and not re.search(rf"(?<![\w#]){parameter}\b", macro.body or ""):
                return True
    return False


def effective_liveness(view: HipView, place: Place, name: str, seen: frozenset[str] = frozenset()) -> Liveness:
    """Whether the compiler proper gets to see `name` at `place`."""
    if _is_dropped_argument(view, place):
        return Liveness.DEAD
    if place.directive is None:
        return place.liveness
    parsed = parse_define(place.directive.argument)
    if place.directive.name != "define" or parsed is None:
        return Liveness.DEAD
    macro_name, macro = parsed
    if name == macro_name or name in (macro.parameters or ()) or macro_name in seen:
        return Liveness.DEAD
    liveness = Liveness.DEAD
    for use in view.mentions(macro_name):
        liveness = max(liveness, effective_liveness(view, use, macro_name, seen | {macro_name}))
        if liveness == Liveness.LIVE:
            break
    return min(liveness, place.liveness)


def usage(view: HipView, name: str) -> Usage:
    provided = view.defined(name)
    if provided == Liveness.LIVE:
        return Usage([], provided)
    uses = []
    for place in view.mentions(name):
        liveness = effective_liveness(view, place, name)
        if not liveness:
            continue
        found = occurrence(place, name)
        if found.is_declaration():
            provided = max(provided, liveness)
        elif not found.is_part_of_another_name():
            uses.append(place._replace(liveness=liveness))
    return Usage(uses, provided)


def calls_of(view: HipView, name: str) -> Iterator[Call]:
    for place in view.mentions(name):
        call = call_arguments(place.file.code, place.offset + len(name))
        if call is None:
            continue
        liveness = effective_liveness(view, place, name)
        if liveness:
            yield Call(place._replace(liveness=liveness), *call)


def is_emitted(view: HipView, place: Place, seen: set[str] | None = None, depth: int = 0) -> Liveness:
    """Whether code is generated for `place`: a template, or an inline or device function, needs a caller."""
    function = enclosing_function(place.file.text, place.offset)
    code = place.file.code
    if function is None or place.directive:
        return place.liveness
    if depth > _LONGEST_CALL_CHAIN:
        return Liveness.MAYBE
    liveness = place.liveness
    if re.search(r"\bif\s+constexpr\b", code[function.start : place.offset]):
        liveness = min(liveness, Liveness.MAYBE)
    if not _ONLY_IF_USED.search(code[function.start : function.name_at]):
        return liveness
    name = function.bare_name
    if sum(other.bare_name == name for other in definitions(place.file.text)) > 1:
        liveness = min(liveness, Liveness.MAYBE)  # a call may mean another overload
    seen = set() if seen is None else seen
    if name in seen:
        return Liveness.DEAD
    seen.add(name)
    called = Liveness.DEAD
    for use in usage(view, name).places:
        called = max(called, is_emitted(view, use, seen, depth + 1))
        if called >= liveness:
            break
    return min(liveness, called)
