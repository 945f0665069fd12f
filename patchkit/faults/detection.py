"""Runs the registry's checks over what HIP compiles."""

from dataclasses import replace
from typing import NamedTuple

from patchkit.faults.model import Fault, Problem
from patchkit.faults.registry import all_faults
from patchkit.ggml.hipview import HipView
from patchkit.results import Severity


class Found(NamedTuple):
    fault: Fault
    problem: Problem


def detect(view: HipView) -> list[Found]:
    """Errors first."""
    found = _run_checks(view)
    errors = error_keys(found)
    suspects = {problem.suspect_macro for _, problem in found if problem.suspect_macro}
    for macro in sorted(suspects):
        if errors and errors - error_keys(_run_checks(_with_macro(view, macro))):
            found = [_convicted(one, macro) for one in found]
    return sorted(found, key=lambda one: not one.problem.is_error)


def error_keys(found: list[Found]) -> set[tuple[str, str, str]]:
    findings = [problem.finding for _, problem in found if problem.is_error]
    return {(finding.kind, finding.symbol, finding.file) for finding in findings}


def _run_checks(view: HipView) -> list[Found]:
    found: list[Found] = []
    for fault in all_faults():
        if fault.find is None:
            continue
        # Two kinds can see one missing name, and the earlier knows more of its cause.
        explained = {(problem.finding.symbol, problem.places[0].offset) for _, problem in found if problem.places}
        for problem in fault.find(view):
            if not problem.places or (problem.finding.symbol, problem.places[0].offset) not in explained:
                found.append(Found(fault, problem))
    return found


def _with_macro(view: HipView, macro: str) -> HipView:
    flags = f"{view.backend.outer.variables.get('CMAKE_HIP_FLAGS', '')} -D{macro}"
    supposed = replace(view.setting, cmake={**view.setting.cmake, "CMAKE_HIP_FLAGS": flags})
    return HipView(view.tree, view.layout, supposed, view.rocm)


def _convicted(found: Found, macro: str) -> Found:
    problem = found.problem
    if problem.suspect_macro != macro:
        return found
    return found._replace(problem=replace(problem, finding=replace(problem.finding, severity=Severity.ERROR)))
