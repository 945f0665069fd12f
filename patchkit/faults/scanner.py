"""Runs every check of the scan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from patchkit.faults.calls import macro_calls, wave64
from patchkit.faults.mirrors import missing_definitions, missing_sources
from patchkit.faults.names import error_directives, nvidia_headers, unmapped_names
from patchkit.faults.problem import ERROR, NOTE, WARNING, Problem, problems_at
from patchkit.faults.versions import version_faults
from patchkit.ggml.backend import read_backend
from patchkit.ggml.faults import dead_guards
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import BACKEND_MACROS
from patchkit.recipe.model import Waiver
from patchkit.results import Finding


def find_problems(view: HipView) -> list[Problem]:
    """Errors first."""
    problems = _checks(view)
    problems = [*_guard_macros(view, problems), *problems]
    if not view.backend.sources:
        cause = "the tree's CMake files do not show what HIP compiles, so every .cu file is taken to be"
        problems.append(
            Problem(Finding("unknown-sources", WARNING, "", 0, "", cause, "Check that it has a HIP back end."))
        )
    return sorted(problems, key=lambda problem: problem.finding.severity != ERROR)


def _checks(view: HipView) -> list[Problem]:
    cuda = read_backend(view.tree, view.layout, "cuda", view.setting.cmake)
    definitions = list(missing_definitions(view, cuda))
    explained = {problem.finding.symbol for problem in definitions}
    return [
        *nvidia_headers(view),
        *(problem for problem in unmapped_names(view) if problem.finding.symbol not in explained),
        *definitions,
        *macro_calls(view),
        *missing_sources(view, cuda),
        *version_faults(view),
        *error_directives(view),
        *wave64(view),
    ]


def _error_count(problems: list[Problem]) -> int:
    return sum(problem.finding.severity == ERROR for problem in problems)


def _guard_macros(view: HipView, others: list[Problem]) -> Iterator[Problem]:
    """A test of the wrong macro is an error where defining that macro makes other errors go away."""
    for name, right in zip(BACKEND_MACROS["hip"], reversed(BACKEND_MACROS["hip"]), strict=True):
        if places := list(dead_guards(view, name)):
            flags = f"{view.setting.cmake.get('CMAKE_HIP_FLAGS', '')} -D{name}"
            supposed = replace(view.setting, cmake={**view.setting.cmake, "CMAKE_HIP_FLAGS": flags})
            errors = _error_count(others)
            breaks = bool(errors) and _error_count(_checks(HipView(view.tree, view.layout, supposed))) < errors
            cause = f"{name} is tested, but this tree defines only {right}"
            yield from problems_at(places, "guard-macro", name, cause, f"Test {right}.", breaks)


def waives(waiver: Waiver, finding: Finding) -> bool:
    pairs = ((waiver.kind, finding.kind), (waiver.symbol, finding.symbol), (waiver.file, finding.file))
    return all(not pattern or fnmatchcase(value, pattern) for pattern, value in pairs)


def after_waivers(finding: Finding, waivers: Sequence[Waiver]) -> Finding:
    for waiver in (waiver for waiver in waivers if waives(waiver, finding)):
        return replace(finding, severity=NOTE, message=f"{finding.message}; waived: {waiver.reason}", cure="")
    return finding
