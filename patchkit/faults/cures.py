"""The cures that are safe to write unaided. Each function yields candidates, best first; `fix` verifies them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from patchkit.faults.hip_names import HasName, hip_name
from patchkit.faults.names import IN_COMMON_HEADER
from patchkit.faults.problem import Problem
from patchkit.ggml.backend import read_backend
from patchkit.ggml.faults import calls_of, macro_arity
from patchkit.ggml.hipview import HipView, Place
from patchkit.ggml.layout import BACKEND_MACROS
from patchkit.ggml.unmapped import mentions
from patchkit.patching.model import Edit
from patchkit.support.trees import Changes
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.definitions import enclosing
from patchkit.syntax.c.statements import statements_around
from patchkit.syntax.c.tokens import line_end, tokenize
from patchkit.syntax.cmake.parser import parse
from patchkit.syntax.cmake.variables import UNKNOWN
from patchkit.syntax.splice import Splice, spliced

# A branch may be taken out only if it is a faster way to do what the code after it does anyway.
_CAPABILITY = re.compile(
    r"(?i)peer|p2p|support|avail|capab|can_?[a-z]|has_?[a-z]|use_?[a-z]|enabled|fast|direct|native"
)
_GIVING_UP = ("GGML_ABORT", "GGML_ASSERT", "abort", "assert", "throw", "exit", "}")


@dataclass(frozen=True)
class Cure:
    """Either the edits of a rule, or the changes of a diff."""

    name: str
    description: str
    needed_while: dict[str, tuple[str, ...]]
    edits: tuple[Edit, ...] = ()
    changes: Changes | None = None


def _places(problems: list[Problem]) -> list[Place]:
    return [place for problem in problems for place in problem.places]


def _function(place: Place) -> str | None:
    return next((d.name for d in reversed(enclosing(place.file.text, place.offset)) if d.kind == "function"), None)


def _edits(places: list[Place], match: str, action: str, text: str = "") -> tuple[Edit, ...]:
    """One edit for each function that has places."""
    homes = [(place.file.path, _function(place)) for place in places]
    guard = ("if", ("hip", "musa")) if action == "guard" else ("", ())
    return tuple(
        Edit(file, match, action, text, name, homes.count((file, name)), *guard) for file, name in dict.fromkeys(homes)
    )


def _changes(view: HipView, splices: list[tuple[Place, Splice]]) -> Changes:
    changes: Changes = {}
    for path in {place.file.path for place, _ in splices}:
        entry = view.tree.get(path)
        own = [splice for place, splice in splices if place.file.path == path]
        changes[path] = entry and entry.with_text(spliced(entry.text, own))
    return changes


def _has_fallback(place: Place) -> bool:
    """The use is in `if (capability) { ... }`, and an `else` or, after its `return`, more work follows."""
    functions = [found for found in enclosing(place.file.text, place.offset) if found.kind == "function"]
    code = (
        [t for t in tokenize(place.file.text, functions[-1].start, functions[-1].end) if not t.directive]
        if functions
        else []
    )
    branch = next((s for s in statements_around(code, place.offset, place.offset) if code[s.first].text == "if"), None)
    call = branch and call_arguments(place.file.code, code[branch.first].end)
    if not branch or not call or place.offset < call[1]:
        return False
    condition = ",".join(call[0])
    if not _CAPABILITY.search(condition) or re.search(
        r"(?i)!(?!=)|\|\||==\s*(0|false)\b|\bnot\b|(?<![a-z])no_|disable|unsupport|unavail", condition
    ):
        return False
    if branch.else_at is not None:
        following = [token.text for token in code[branch.else_at + 1 : branch.last + 1] if token.text != "{"]
        return following[0] not in (*_GIVING_UP, "return")
    body = " ".join(token.text for token in code[branch.first : branch.last + 1])
    rest = [token.text for token in code[branch.last + 1 :]]
    does_work = rest[0] not in _GIVING_UP and "(" in rest
    return bool(re.search(r"[;{}] return [^;]*; }$", body)) and does_work


def guard(view: HipView, problems: list[Problem], has_name: HasName) -> Iterator[Cure]:
    name, places = problems[0].finding.symbol, _places(problems)
    if not has_name(hip_name(name) or "") and all(map(_has_fallback, places)):
        why = f"Keep the branch that uses {name} out of HIP and MUSA builds.\n\n"
        why += "HIP has no such name. The code after the branch takes over."
        yield Cure(f"guard-{name}", why, {"unmapped": (name,)}, _edits(places, name, "guard"))


def alias(view: HipView, problems: list[Problem], has_name: HasName) -> Iterator[Cure]:
    name, places = problems[0].finding.symbol, _places(problems)
    need: dict[str, tuple[str, ...]] = {"unmapped": (name,)}
    is_timed = bool(mentions(view, "cudaEventElapsedTime"))
    counts = {len(call.arguments) for call in calls_of(view, name)}
    if name == "cudaEventCreate" and counts != {1}:  # CUDA's C++ overload takes the flags; HIP has none
        if counts == {2} and view.defined("cudaEventCreateWithFlags"):
            why = "Call cudaEventCreateWithFlags by its own name.\n\nThe shim has no alias for cudaEventCreate."
            yield Cure("event-create-with-flags", why, need, _edits(places, name, "replace", f"{name}WithFlags"))
        return
    if (
        name == "cudaEventCreate"
        and not is_timed
        and view.defined("cudaEventCreateWithFlags")
        and view.defined("cudaEventDisableTiming")
    ):
        edits = _edits(
            places, "cudaEventCreate($event)", "replace", "cudaEventCreateWithFlags($event, cudaEventDisableTiming)"
        )
        why = "Create events with cudaEventCreateWithFlags.\n\n"
        why += "The shim has no alias for cudaEventCreate, and nothing times these events."
        yield Cure("event-create-with-flags", why, need, edits)
    target = hip_name(name)
    if target and has_name(target):
        anchors = [
            other
            for other, found in view.defines.items()
            if other.startswith("cu")
            and [(at.file.path, at.liveness) for _, at in found.values()] == [(view.shim, Liveness.LIVE)]
        ]
        for anchor in sorted(anchors, key=lambda other: (other != "cudaSuccess", other))[:3]:
            edit = Edit(view.shim, f"#define {anchor}", "insert_before", f"#define {name} {target}")
            yield Cure(f"alias-{name}", f"Alias {name} to {target} in the HIP shim.", need, (edit,))


def header(view: HipView, problems: list[Problem], has_name: HasName) -> Iterator[Cure]:
    name, splices = problems[0].finding.symbol, []
    for place in _places(problems):
        common = posixpath.relpath(view.layout.common_header, posixpath.dirname(place.file.path))
        found = re.compile(r'[<"][^>"]+[>"]').search(
            place.file.text, place.offset, line_end(place.file.text, place.offset)
        )
        if (
            name not in IN_COMMON_HEADER
            or not found
            or "/vendors/" in place.file.path
            or place.file.path == view.layout.common_header
        ):
            return
        splices.append((place, Splice(*found.span(), f'"{common}"')))
    why = f"Include common.cuh in place of {name}.\n\nIt brings the right headers for each back end."
    yield Cure(
        f"include-common-for-{name.removesuffix('.h')}", why, {"included": (name,)}, changes=_changes(view, splices)
    )


def width(view: HipView, problems: list[Problem], has_name: HasName) -> Iterator[Cure]:
    name, splices = problems[0].finding.symbol, []
    for place in _places(problems):
        call = call_arguments(place.file.code, place.offset + len(name))
        if not name.startswith("__shfl") or not call or len(call[0]) + 1 != macro_arity(view, name):
            return
        end = len(place.file.code[: call[1]].rstrip(" \t\r\n\\"))
        splices.append((place, Splice(end, end, ", WARP_SIZE" if view.defined("WARP_SIZE") else ", 32")))
    why = f"Pass the width to {name}.\n\nThe HIP shim's macro needs it. 32 lanes is what CUDA takes by default."
    yield Cure(f"width-of-{name.strip('_')}", why, {"miscalled": (name,)}, changes=_changes(view, splices))


def spelling(view: HipView, problems: list[Problem], has_name: HasName) -> Iterator[Cure]:
    name = problems[0].finding.symbol
    (right,) = set(BACKEND_MACROS["hip"]) - {name}
    splices = [(place, Splice(place.offset, place.offset + len(name), right)) for place in _places(problems)]
    why = f"Test {right}, not {name}.\n\nThis tree defines only the first."
    yield Cure(f"test-{right}", why, {"misspelled": (name,)}, changes=_changes(view, splices))


def _before_library(view: HipView, lines: str) -> Iterator[tuple[Edit, ...]]:
    """Edits that put `lines` before the HIP library is added; `{sources}` stands for its list of sources."""
    path = view.layout.path("ggml-hip/CMakeLists.txt")
    entry = view.tree.get(path)
    for call in parse(entry.text) if entry else ():
        lists = [
            found[1]
            for given in call.arguments
            if (found := re.fullmatch(r"\$\{(\w*(?:SOURCES|SRCS)\w*)\}", given.text))
        ]
        if call.name.endswith("library") and lists:
            yield (
                Edit(
                    path, f"{call.name}({call.arguments[0].text}", "insert_before", lines.replace("{sources}", lists[0])
                ),
            )


def instances(view: HipView, problems: list[Problem], has_name: HasName) -> Iterator[Cure]:
    paths = tuple(problem.finding.file for problem in problems)
    names = "".join(f'    "{posixpath.relpath(path, view.layout.path("ggml-hip"))}"\n' for path in paths)
    why = "Compile for HIP the sources that only CUDA's list has.\n\nWithout them the HIP library does not link."
    for edits in _before_library(view, f"list(APPEND {{sources}}\n{names})"):
        yield Cure("list-instances-for-hip", why, {"unlisted": paths}, edits)


def definition(view: HipView, problems: list[Problem], has_name: HasName) -> Iterator[Cure]:
    name = problems[0].finding.symbol
    cuda = read_backend(view.tree, view.layout, "cuda", view.setting.cmake)
    for expanded, origin in cuda.definitions.items():
        if expanded.partition("=")[0] == name and UNKNOWN not in expanded:
            entry = view.tree.get(origin.file)
            # As it was written, so that it follows its option; unless the value is local to CUDA's file.
            written = [
                a.text.removeprefix("-D")
                for a in origin.call.arguments
                if a.text.removeprefix("-D").startswith(f"{name}=")
            ]
            local = set(re.findall(r"(?i)\bset\s*\(\s*(\w+)", entry.text if entry else ""))
            text = written[0] if written and not local & set(re.findall(r"\$\{(\w+)", written[0])) else expanded
            for edits in _before_library(view, f"add_compile_definitions({text})"):
                yield Cure(f"define-{name}", f"Define {name} for HIP as for CUDA.", {"unmapped": (name,)}, edits)
