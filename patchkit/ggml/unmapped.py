"""Names that a HIP build uses, and that neither the shim nor the tree provides."""

import re
from typing import NamedTuple

from patchkit.ggml.hipview import HipView, Place
from patchkit.syntax.c.conditions import Liveness, parse_define

_WORD = re.compile(r"\w+|->|::|[=!<>]=|&&|\|\||\S")
_BRACKET = re.compile(r"[(),;]")
_AFTER_TEMPLATE = re.compile(r"\w<[^;(){}]*[^\s>-]>+\s+$")
_IN_BINDING = re.compile(r"\bauto\s*&*\s*\[[\w\s,]*$")
_BEFORE_A_USE = frozenset(
    "return case else new delete sizeof do throw typedef const static constexpr inline extern volatile "
    "typename namespace __device__ __host__ __global__ __shared__ __forceinline__ __constant__ and or not".split()
)
_LOOKS_LIKE_A_TYPE = re.compile(r"void|char|int|long|float|double|half2?|auto|bool|const|\*|>|\w+_t|ggml_\w+")


class Usage(NamedTuple):
    places: list[Place]
    """Each place's liveness is that of the use: inside a macro, it also depends on the macro being used."""
    provided: Liveness


def _neighbours(place: Place, name: str) -> tuple[list[str], str]:
    code, file = place.file.code, place.file
    start = max(0, place.offset - 200, *(end for end in file.ends if end <= place.offset))
    before = _WORD.findall(code, place.directive.start if place.directive else start, place.offset)
    after = _WORD.search(code, place.offset + len(name))
    return ["", "", *before][-2:], after[0] if after else ""


def _declares(place: Place, name: str) -> bool:
    (earlier, previous), following = _neighbours(place, name)
    if previous in ("struct", "class", "enum", "union", "using") or (previous == "namespace" and earlier != "using"):
        return True
    if previous in ("*", "&"):
        is_pointer_to_function = earlier == "(" and following == ")"
        return is_pointer_to_function or following == "=" or bool(_LOOKS_LIKE_A_TYPE.fullmatch(earlier))
    if previous == "const" and following == "=":
        return True
    if previous.isidentifier() and previous not in _BEFORE_A_USE:
        # In a macro's body, the word before may be the macro's own name.
        return earlier != "define" and following in ("=", ";", ",", ")", "(", "[", "{", ":", ">")
    before = place.file.code[max(place.offset - 200, 0) : place.offset]
    if _AFTER_TEMPLATE.search(before) or _IN_BINDING.search(before):
        return True
    if previous in (">", "}"):
        return following == "=" or (previous == "}" and following == ";")
    if previous in ("{", ",") and following in ("=", ",", "}", ";"):
        code = place.file.code
        opening = code[max(0, code.rfind("{", 0, place.offset) - 100) : place.offset]
        in_enum = re.search(r"\benum\b[^;{}()]*\{[^{};]*$", opening)
        return bool(in_enum) or (previous == "," and following in ("=", ";"))
    return False


def _is_member(place: Place, name: str) -> bool:
    (earlier, previous), _ = _neighbours(place, name)
    qualified = previous == "::" and (earlier == ">" or (earlier.isidentifier() and earlier not in _BEFORE_A_USE))
    return qualified or previous in (".", "->", "#")


def _is_dropped_argument(view: HipView, place: Place) -> bool:
    """The shim turns some calls into constants, and their arguments vanish."""
    code, depth, commas = place.file.code, 0, 0
    for mark in reversed(list(_BRACKET.finditer(code, max(place.offset - 400, 0), place.offset))):
        if mark[0] == ";":
            break
        if mark[0] == ",":
            commas += depth == 0
        elif mark[0] == ")" or depth:
            depth += 1 if mark[0] == ")" else -1
        else:
            callee = _WORD.findall(code, max(mark.start() - 80, 0), mark.start())[-1:]
            for macro, _ in view.defines.get("".join(callee), {}).values():
                parameter = (macro.parameters or ())[commas : commas + 1]
                if (
                    parameter
                    and parameter[0].isidentifier()
                    and not re.search(rf"(?<![\w#]){parameter[0]}\b", macro.body or "")
                ):
                    return True
            commas = 0
    return False


def effective_liveness(view: HipView, place: Place, name: str, seen: frozenset[str] = frozenset()) -> Liveness:
    """Whether the compiler proper gets to see `name` at `place`."""
    if _is_dropped_argument(view, place):
        return Liveness.DEAD
    if place.directive is None:
        return place.liveness
    parsed = parse_define(place.directive.argument) if place.directive.name == "define" else None
    if parsed is None or name == parsed[0] or name in (parsed[1].parameters or ()) or parsed[0] in seen:
        return Liveness.DEAD
    macro, liveness = parsed[0], Liveness.DEAD
    for use in mentions(view, macro):
        liveness = max(liveness, effective_liveness(view, use, macro, seen | {macro}))
        if liveness == Liveness.LIVE:
            break
    return min(liveness, place.liveness)


def mentions(view: HipView, name: str) -> list[Place]:
    # A pattern that starts with its literal is searched many times faster than one that starts with \b.
    pattern = re.compile(rf"{re.escape(name)}(?<!\w{re.escape(name)})\b")
    return [place for _, place in view.search(pattern, name)]


def usage(view: HipView, name: str, places: list[Place] | None = None) -> Usage:
    provided = view.defined(name)
    if provided == Liveness.LIVE:
        return Usage([], provided)
    uses = []
    for place in mentions(view, name) if places is None else places:
        liveness = effective_liveness(view, place, name)
        if liveness and _declares(place, name):
            provided = max(provided, liveness)
        elif liveness and not _is_member(place, name):
            uses.append(place._replace(liveness=liveness))
    return Usage(uses, provided)
