"""Edits that give HIP's build more, whether it has a CMake file of its own or a block in ggml's."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from patchkit.faults.model import Rewrite
from patchkit.ggml.hipview import HipView
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.tokens import line_number
from patchkit.syntax.cmake.parser import Call, block_parts, parse
from patchkit.syntax.cmake.targets import Origin
from patchkit.syntax.languages import Language
from patchkit.syntax.splice import as_lines, indentation, lines_after, lines_before

_GLOBBED = "MORE_HIP_SOURCES"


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


def _listing_variable(listing: Origin) -> str | None:
    """The list that the command fills; None where it gives sources straight to a target."""
    words = [argument.text for argument in listing.call.arguments]
    if listing.call.name == "set":
        return words[0]
    if listing.call.name in ("file", "list"):
        return words[1]
    return None


def _first_user(calls: tuple[Call, ...], listing: Origin) -> Call | None:
    """The call before which HIP's list must be whole: the first that reads it, or the end of its block."""
    variable = _listing_variable(listing)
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


def more_sources(view: HipView, listing: Origin, paths: Sequence[str]) -> list[Rewrite]:
    """Gives `paths` to HIP's build in the way that it gets those of `listing`."""
    folder = posixpath.dirname(listing.file) or "."
    variable = _listing_variable(listing)
    if variable:
        lines = []
        for pattern, matched in _globs(view, listing, paths).items():
            lines += [f'file(GLOB {_GLOBBED} "{posixpath.relpath(pattern, folder)}")']
            lines += [f"list(APPEND {variable} ${{{_GLOBBED}}})"]
            paths = [path for path in paths if path not in matched]
        if paths:
            lines.append(f"list(APPEND {variable}\n{_quoted(paths, folder)})")
        rewrite = addition(view, listing, "\n".join(lines))
        return [rewrite] if rewrite else []
    text, names = text_of(view, listing.file), _quoted(paths, folder)
    indented = as_lines(names, indentation(text, listing.call.start), Language.CMAKE)
    splices = [lines_before(text, listing.call.end - 1, indented)]
    for setter in _property_setters(parse(text), listing.call):
        indented = as_lines(names, indentation(text, setter.start), Language.CMAKE)
        splices.append(lines_after(text, text.index("(", setter.start) + 1, indented, Language.CMAKE))
    return [Rewrite(listing.file, splice) for splice in splices]


def _quoted(paths: Sequence[str], folder: str) -> str:
    return "".join(f'    "{posixpath.relpath(path, folder)}"\n' for path in paths)


def _globs(view: HipView, listing: Origin, paths: Sequence[str]) -> dict[str, set[str]]:
    """CUDA's patterns for `paths`, with the files that they match, where HIP uses globs too.

    A pattern that would bring in a file which HIP does not need is left out, as that file may not compile.
    """
    if listing.call.name != "file":
        return {}
    globs = {}
    for path in paths:
        call = view.cuda.sources[path].call
        folder, name = posixpath.split(path)
        patterns = [posixpath.basename(argument.text) for argument in call.arguments[2:] if call.name == "file"]
        for pattern in [pattern for pattern in patterns if pattern != name and fnmatchcase(name, pattern)][:1]:
            beside = [other for other in view.tree.paths(folder) if posixpath.dirname(other) == folder]
            matched = {other for other in beside if fnmatchcase(posixpath.basename(other), pattern)}
            if matched <= {*paths, *view.backend.sources}:
                globs[f"{folder}/{pattern}"] = matched
    return globs


def _property_setters(calls: tuple[Call, ...], listing: Call) -> list[Call]:
    """Those for the listed sources. CMake skips a .cu file in silence unless one of them gives it a language."""
    sources = {argument.text for argument in listing.arguments if argument.text.endswith(".cu")}
    setters = [call for call in _branch_of(calls, listing) if call.name == "set_source_files_properties"]
    return [call for call in setters if any(argument.text in sources for argument in call.arguments)]


def _branch_of(calls: tuple[Call, ...], inner: Call) -> tuple[Call, ...]:
    """The calls in the innermost branch of an `if` that holds `inner`; outside any, all of them."""
    index = calls.index(inner)
    for opening in reversed(range(index)):
        if calls[opening].name != "if":
            continue
        for start, end in pairwise(block_parts(calls, opening)):
            if start < index < end:
                return calls[start + 1 : end]
    return calls
