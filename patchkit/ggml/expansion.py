"""Writes out the macros that a HIP build defines, as far as is needed to see what a piece of code names."""

import re
from collections.abc import Iterator

from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.c.conditions import Liveness, parse_define

_WORD = re.compile(r"[A-Za-z_]\w*")
_LONGEST = 200_000  # ends macros that double at each level


def substituted(text: str, values: dict[str, str]) -> str:
    filled = _WORD.sub(lambda word: values.get(word[0], word[0]), text)
    return re.sub(r"\s*##\s*", "", filled)


def expanded(view: HipView, code: str, active: frozenset[str] = frozenset()) -> tuple[str, Liveness]:
    """The liveness is MAYBE where one of the macros has another meaning, or none, in some builds."""
    pieces = []
    position, certainty = 0, Liveness.LIVE
    for word in _WORD.finditer(code):
        name = word[0]
        if word.start() < position or name not in view.defines or name in active or len(code) > _LONGEST:
            continue
        meanings = list(dict.fromkeys(macro for macro, _ in view.definitions_of(name)))
        macro = max(meanings, key=lambda meaning: len(meaning.body or ""))
        body, end = macro.body or "", word.end()
        if macro.parameters is not None:
            call = call_arguments(code, word.end())
            if call is None:
                continue
            values = dict(zip(macro.parameters, call[0], strict=False))
            values["__VA_ARGS__"] = ", ".join(call[0][len(macro.parameters) - 1 :])
            body, end = substituted(body, values), call[1] + 1
        body, inner = expanded(view, body, active | {name})
        certainty = min(certainty, inner, view.defined(name), Liveness.of(len(meanings) == 1 or None))
        pieces += [code[position : word.start()], body]
        position = end
    return "".join([*pieces, code[position:]]), certainty


def macro_uses(view: HipView, name: str) -> Iterator[tuple[Place, int]]:
    """Each use, outside any directive, of a macro that leads to `name`: its place, and where it ends."""
    leads = [name]
    for lead in leads:  # the list grows as the loop runs
        for place in view.mentions(lead):
            if place.directive is None and lead != name:
                call = call_arguments(place.file.code, place.offset + len(lead))
                yield place, call[1] + 1 if call else place.offset + len(lead)
            elif place.directive and place.directive.name == "define":
                parsed = parse_define(place.directive.argument)
                if parsed and parsed[0] not in leads:
                    leads.append(parsed[0])
