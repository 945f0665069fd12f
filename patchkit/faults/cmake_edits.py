"""Edits that give HIP's build more, whether it has a CMake file of its own or a block in ggml's."""

import posixpath
import re
from collections import Counter

from patchkit.faults.model import Rewrite
from patchkit.ggml.hipview import HipView
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.tokens import line_number
from patchkit.syntax.cmake.parser import Call, block_parts, parse
from patchkit.syntax.cmake.targets import Origin
from patchkit.syntax.languages import Language
from patchkit.syntax.splice import as_lines, indentation, lines_before


def text_of(view: HipView, path: str) -> str:
    entry = view.tree.get(path)
    if entry is None:
        return ""
    return entry.text


def line_of(view: HipView, origin: Origin) -> int:
    return line_number(text_of(view, origin.file), origin.call.start)


def hip_listing(view: HipView) -> Origin | None:
    """The command that names most of the sources outside template-instances/ for HIP."""
    origins = [
        origin
        for path, origin in view.backend.sources.items()
        if origin.liveness == Liveness.LIVE and "/template-instances/" not in path
    ]
    if not origins:
        return None
    return Counter(origins).most_common(1)[0][0]


def listing_variable(listing: Origin) -> str | None:
    """The list that the command fills; None where it gives sources straight to a target."""
    words = [argument.text for argument in listing.call.arguments]
    if listing.call.name == "set":
        return words[0]
    if listing.call.name in ("file", "list"):
        return words[1]
    return None


def relative_to_hip(listing: Origin, path: str) -> str:
    return posixpath.relpath(path, posixpath.dirname(listing.file) or ".")


def _first_user(calls: tuple[Call, ...], listing: Origin) -> Call | None:
    """The call before which HIP's list must be whole: the first that reads it, or the end of its block."""
    variable = listing_variable(listing)
    if variable is None:
        return listing.call
    index = calls.index(listing.call) + 1
    while index < len(calls):
        call = calls[index]
        last = index
        if call.name in ("if", "foreach"):
            last = min(block_parts(calls, index)[-1], len(calls) - 1)
        if re.match(r"end|else", call.name) or any(_reads(inner, variable) for inner in calls[index : last + 1]):
            return call
        index = last + 1
    return None


def _reads(call: Call, variable: str) -> bool:
    return any(f"${{{variable}}}" in argument.text for argument in call.arguments)


def addition(view: HipView, listing: Origin, lines: str) -> Rewrite | None:
    """Puts `lines` where only a HIP build runs them, before its sources are used."""
    text = text_of(view, listing.file)
    user = _first_user(parse(text), listing)
    if user is None:
        return None
    indented = as_lines(lines, indentation(text, listing.call.start), Language.CMAKE)
    return Rewrite(listing.file, lines_before(text, user.start, indented))
