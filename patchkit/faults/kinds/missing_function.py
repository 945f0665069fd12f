"""A function that HIP calls, and that is defined only in a branch which HIP does not compile."""

import re
from collections.abc import Iterator
from dataclasses import replace

from patchkit.faults.guards import fast_path_guard
from patchkit.faults.lost_operations import lose_operation
from patchkit.faults.model import Cure, Fault, Problem, Proof, Sign, places_of, problems_at, while_reported
from patchkit.ggml.hipview import HipView
from patchkit.ggml.instances import is_defined_at, may_be_defined
from patchkit.ggml.names import is_cuda_name
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import is_emitted, usage
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.definitions import name_in
from patchkit.syntax.c.tokens import line_start
from patchkit.syntax.languages import is_gpu_source

KIND = "missing-function"
# It starts a line, has a type before its name, and a body.
_DEFINITION = re.compile(r"(?m)^\w[\w \t*&:<>,]*[ *&](\w+)\s*\([^;{}#]*\)\s*\{")
_LIKE_ROCMS = re.compile(r"(_|make_|hip|roc|atomic|unsafeAtomic)\w*|h2?[a-z0-9]{2,5}")
_TESTS_THE_SYSTEM = re.compile(r"\b_(?!_HIP|_CUDA|_NVCC|_MUSA)")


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
        ownership = max(declared, _is_the_trees_own(view, name, definition)) if calls else Liveness.DEAD
        if not ownership:
            continue
        proof = Proof.FRONT_END
        if declared:  # then only the linker minds, and only if the caller is compiled
            calls = [call._replace(liveness=min(call.liveness, is_emitted(view, call))) for call in calls]
            proof = Proof.GPU_CODE if _is_for_the_gpu(definition) else Proof.SYMBOLS
        cause = f"{name} is called, but HIP does not compile its definition ({definition.file.path}:{definition.line})"
        advice = "Give HIP a definition. Or put the call under an #if for CUDA, and have supports_op refuse the case."
        is_sure = ownership == Liveness.LIVE and view.is_understood and not may_be_defined(view, name)
        for problem in problems_at([call for call in calls if call.liveness], KIND, name, cause, advice, is_sure):
            yield replace(problem, proof=proof, names=(name,))


def _is_for_the_gpu(definition: Place) -> bool:
    code = definition.file.code
    return "__device__" in code[line_start(code, definition.offset) : definition.offset]


def _is_the_trees_own(view: HipView, name: str, definition: Place) -> Liveness:
    """A function that HIP sees no declaration of may be a stand-in for what the system or ROCm has."""
    if _LIKE_ROCMS.fullmatch(name) or is_cuda_name(name):
        return Liveness.DEAD
    tests = " ".join(directive.argument for branch in definition.branches for directive in branch.chain)
    if not name.startswith("ggml_") and _TESTS_THE_SYSTEM.search(tests):
        return Liveness.DEAD
    if name.isalnum() and name.islower():  # as the C library's functions are
        prototypes = [file for file in view.files.values() if name in file.words and not is_gpu_source(file.path)]
        return Liveness.of(any(file is not definition.file for file in prototypes) or None)
    return Liveness.LIVE


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name, places = problems[0].finding.symbol, places_of(problems)
    yield from fast_path_guard(name, places, while_reported(KIND, name))
    yield from lose_operation(view, name, places, while_reported(KIND, name))


FAULT = Fault(
    KIND,
    "A function that is called, and defined only in a branch for CUDA",
    "A guard, where the call is a fast path; else its operation goes to the CPU",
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
