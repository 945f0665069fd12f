"""A function that HIP calls, and that is defined only in a branch which HIP does not compile."""

import re
from collections.abc import Iterator

from patchkit.faults.guards import dispatch_guard, fast_path_guard
from patchkit.faults.model import Cure, Fault, Problem, Sign, places_of, problems_at, while_reported
from patchkit.ggml.hipview import HipView
from patchkit.ggml.instances import is_defined_at, may_be_defined
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import is_emitted, occurrence, usage
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.definitions import name_in
from patchkit.syntax.languages import is_gpu_source

KIND = "missing-function"
# It starts a line, has a type before its name, and a body.
_DEFINITION = re.compile(r"(?m)^\w[\w \t*&:<>,]*[ *&](\w+)\s*\([^;{}#]*\)\s*\{")


def _defined_in_dead_branches(view: HipView) -> dict[str, Place]:
    found = {}
    for file in view.files.values():
        for (start, end), liveness in zip(file.stretches(), file.lives, strict=True):
            if liveness == Liveness.DEAD and file.code.find("{", start, end) >= 0:
                for definition in _DEFINITION.finditer(file.code, start, end):
                    if named := name_in(definition[0][:-1]):
                        found[named[0]] = Place(file, definition.start() + named[2], liveness)
    return found


def find(view: HipView) -> Iterator[Problem]:
    for name, definition in sorted(_defined_in_dead_branches(view).items()):
        if any(is_defined_at(place, name) for place in view.mentions(name)):
            continue
        calls, declared = usage(view, name)
        if not calls or not (declared or _is_the_trees_own(view, name, definition)):
            continue
        if declared:  # then only the linker minds, and only if the caller is compiled
            calls = [call._replace(liveness=min(call.liveness, is_emitted(view, call))) for call in calls]
        cause = f"{name} is called, but HIP does not compile its definition ({definition.file.path}:{definition.line})"
        advice = "Guard the call as the definition is guarded, or give HIP a definition."
        is_sure = not may_be_defined(view, name)
        yield from problems_at([call for call in calls if call.liveness], KIND, name, cause, advice, is_sure)


def _is_the_trees_own(view: HipView, name: str, definition: Place) -> bool:
    """A function that HIP sees no declaration of may be a stand-in for what the system or ROCm has."""
    if name.startswith("ggml_"):
        return True
    for file in view.files.values():
        if file is not definition.file and not is_gpu_source(file.path):
            places = [view.place(file, offset) for offset in file.offsets_of(name)]
            if any(not place.liveness and occurrence(place, name).is_declaration() for place in places):
                return True  # a stand-in gets no prototype in a header
    return False


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name, places = problems[0].finding.symbol, places_of(problems)
    yield from fast_path_guard(name, places, while_reported(KIND, name))
    yield from dispatch_guard(view, name, places, while_reported(KIND, name))


FAULT = Fault(
    KIND,
    "A function that is called, and defined only in a branch for CUDA",
    "A guard, where the call is a fast path or one case among several",
    find=find,
    signs=(
        Sign(
            r"undefined (?:reference to|(?:hidden )?symbol:) .?([\w:]+)",
            "{} is used, but nothing that was linked defines it",
            "Look for a source that is missing from the list, or a definition under an #if that this build skips.",
        ),
    ),
    cure=cure,
)
