"""Runs the registry's checks over what HIP compiles."""

from dataclasses import replace
from typing import NamedTuple

from patchkit.faults.model import Fault, Problem, Proof
from patchkit.faults.registry import all_faults
from patchkit.ggml.hipview import HipView
from patchkit.results import Severity


class Found(NamedTuple):
    fault: Fault
    problem: Problem


def detect(view: HipView) -> list[Found]:
    """Errors first. Over a range of ROCm releases, an error is what fails at both ends."""
    found = _in_every_part(view)
    if view.rocm.oldest:
        found = _at_both_ends(found, _in_every_part(view.on_rocm(view.rocm.oldest)))
    return sorted(found, key=lambda one: not one.problem.is_error)


def _in_every_part(view: HipView) -> list[Found]:
    found: dict[tuple[tuple[str, str], str, str, int], Found] = {}
    for part in view.parts:
        for one in _in_part(part):
            finding = one.problem.finding
            found.setdefault((one.problem.key, finding.symbol, finding.file, finding.line), one)
    return list(found.values())


def _in_part(view: HipView) -> list[Found]:
    found = _run_checks(view)
    errors = error_keys(found)
    suspects = {problem.suspect_macro for _, problem in found if problem.suspect_macro}
    for macro in sorted(suspects):
        if errors and errors - error_keys(_run_checks(view.with_macro(macro))):
            found = [_convicted(one, macro) for one in found]
    return found


def _at_both_ends(newest: list[Found], oldest: list[Found]) -> list[Found]:
    """One call can be two kinds of error, so the kind does not count."""

    def where(one: Found) -> tuple[str, str]:
        return one.problem.finding.symbol, one.problem.finding.file

    errors = [{where(one) for one in end if one.problem.is_error} for end in (newest, oldest)]
    seen = set(map(where, newest))
    found = []
    for one in [*newest, *(one for one in oldest if where(one) not in seen)]:
        if one.problem.is_error and where(one) not in errors[0] & errors[1]:
            one = one._replace(problem=one.problem.with_severity(Severity.WARNING))
        found.append(one)
    return found


def error_keys(found: list[Found]) -> set[tuple[str, str, str]]:
    findings = [problem.finding for _, problem in found if problem.is_error]
    return {(finding.kind, finding.symbol, finding.file) for finding in findings}


def _run_checks(view: HipView) -> list[Found]:
    found: list[Found] = []
    for fault in all_faults():
        if fault.find is None or (fault.is_of_ggml and not view.is_ggml):
            continue
        # Two kinds can see one missing name, and the earlier knows more of its cause.
        explained = {(problem.finding.symbol, problem.places[0].offset) for _, problem in found if problem.places}
        for problem in fault.find(view):
            if fault.is_advice:
                problem = replace(problem, proof=Proof.NONE)
            if not problem.places or (problem.finding.symbol, problem.places[0].offset) not in explained:
                found.append(Found(fault, problem))
    return found


def _convicted(found: Found, macro: str) -> Found:
    problem = found.problem
    if problem.suspect_macro != macro:
        return found
    return found._replace(problem=problem.with_severity(Severity.ERROR))
