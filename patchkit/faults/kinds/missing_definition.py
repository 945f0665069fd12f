"""A macro that CUDA's CMake code defines and HIP's does not."""

import re
from collections.abc import Iterator

from patchkit.faults import cmake_edits
from patchkit.faults.messages import UNKNOWN_NAME
from patchkit.faults.model import Cure, Fault, Problem, Sign, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.usage import usage
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.targets import Origin
from patchkit.syntax.cmake.variables import UNKNOWN

KIND = "missing-definition"
_ADVICE = "Add the same definition to HIP's CMake code."


def find(view: HipView) -> Iterator[Problem]:
    """One that is only tested with #if is a feature that HIP goes without, and no fault."""
    for definition, origin in view.cuda.definitions.items():
        name = definition.partition("=")[0]
        found = usage(view, name)
        if found.places and not found.provided and origin.liveness == Liveness.LIVE:
            where = f"{origin.file}:{cmake_edits.line_of(view, origin)}"
            cause = f"{name} is used, but only the CUDA build defines it ({where})"
            yield from problems_at(found.places, KIND, name, cause, _ADVICE)


def _as_written(view: HipView, origin: Origin, name: str) -> str | None:
    """With its variables, so that it follows its option; unless one of them is set in CUDA's file alone."""
    local = set(re.findall(r"(?i)\bset\s*\(\s*(\w+)", cmake_edits.text_of(view, origin.file)))
    for argument in origin.call.arguments:
        written = argument.text.removeprefix("-D")
        if written.startswith(f"{name}=") and local.isdisjoint(re.findall(r"\$\{(\w+)", written)):
            return written
    return None


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name = problems[0].finding.symbol
    listing = cmake_edits.hip_listing(view)
    for expanded, origin in view.cuda.definitions.items():
        if listing is None or expanded.partition("=")[0] != name or UNKNOWN in expanded:
            continue
        definition = _as_written(view, origin, name) or expanded
        rewrite = cmake_edits.addition(view, listing, f"add_compile_definitions({definition})")
        if rewrite:
            yield Cure(
                f"define-{name}", f"Define {name} for HIP as for CUDA.", {"unmapped": (name,)}, rewrites=(rewrite,)
            )


FAULT = Fault(
    KIND,
    "A definition that only CUDA's CMake code sets",
    "The same for HIP",
    find=find,
    signs=(
        Sign(
            UNKNOWN_NAME + r"(GGML_CUDA_[A-Z0-9_]+)'",
            "{} is not defined in this build; often only CUDA's CMake file sets it",
            _ADVICE,
        ),
    ),
    cure=cure,
    is_of_ggml=True,
)
