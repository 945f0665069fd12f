"""Names that a HIP build uses, and that neither the shim nor the tree provides."""

import re
from typing import NamedTuple

from patchkit.csource.conditions import Life, parse_define
from patchkit.csource.definitions import enclosing
from patchkit.ggml.hipview import HipView, Place
from patchkit.ggml.layout import find_layout
from patchkit.ggml.setting import Setting
from patchkit.trees import Tree

_WORD = re.compile(r"\w+|->|::|[=!<>]=|&&|\|\||\S")
_BEFORE_A_USE = frozenset(
    "return case else new delete sizeof do throw typedef const static constexpr inline extern volatile "
    "typename namespace __device__ __host__ __global__ __shared__ __forceinline__ __constant__ and or not".split()
)
_LOOKS_LIKE_A_TYPE = re.compile(r"void|char|int|long|float|double|half2?|auto|bool|const|\*|>|\w+_t|ggml_\w+")


class Usage(NamedTuple):
    places: list[Place]
    """Each place's life is that of the use: inside a macro, it also depends on the macro being used."""
    provided: Life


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


def effective_life(view: HipView, place: Place, name: str, seen: frozenset[str] = frozenset()) -> Life:
    """Whether the compiler proper gets to see `name` at `place`."""
    if place.directive is None:
        return place.life
    parsed = parse_define(place.directive.argument) if place.directive.name == "define" else None
    if parsed is None or name == parsed[0] or name in (parsed[1].parameters or ()) or parsed[0] in seen:
        return Life.DEAD
    macro, life = parsed[0], Life.DEAD
    for use in mentions(view, macro):
        life = max(life, effective_life(view, use, macro, seen | {macro}))
        if life == Life.LIVE:
            break
    return min(life, place.life)


def mentions(view: HipView, name: str) -> list[Place]:
    # A pattern that starts with its literal is searched many times faster than one that starts with \b.
    pattern = re.compile(rf"{re.escape(name)}(?<!\w{re.escape(name)})\b")
    return [place for _, place in view.search(pattern, name)]


def usage(view: HipView, name: str, places: list[Place] | None = None) -> Usage:
    provided = view.defined(name)
    if provided == Life.LIVE:
        return Usage([], provided)
    uses = []
    for place in mentions(view, name) if places is None else places:
        life = effective_life(view, place, name)
        if life and _declares(place, name):
            provided = max(provided, life)
        elif life and not _is_member(place, name):
            uses.append(place._replace(life=life))
    return Usage(uses, provided)


def function_around(place: Place) -> str | None:
    around = [found.name for found in enclosing(place.file.text, place.offset) if found.kind == "function"]
    return around[-1] if around else None


def is_unmapped(tree: Tree, name: str, setting: Setting) -> bool | None:
    """Whether HIP compiles a use of `name` that the shim lacks. None where that cannot be decided."""
    layout = find_layout(tree)
    if layout is None or not tree.get(layout.shim(tree)):
        return None
    sought = name.encode()
    holders = [path for path in layout.cuda_files(tree) if (entry := tree.get(path)) and sought in entry.data]
    holders = [path for path in holders if not path.endswith(("vendors/musa.h", "vendors/cuda.h"))]
    if not holders:
        return False
    found = usage(HipView(tree, layout, setting, only=holders), name)
    life = min(max((place.life for place in found.places), default=Life.DEAD), Life(Life.LIVE - found.provided))
    return None if life == Life.MAYBE else life == Life.LIVE
