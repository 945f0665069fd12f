"""Findings that the user has accepted, with a reason."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from patchkit.faults.model import Problem
from patchkit.recipe.waiver import Waiver
from patchkit.results import Finding, Severity


def waives(waiver: Waiver, finding: Finding) -> bool:
    pairs = ((waiver.kind, finding.kind), (waiver.symbol, finding.symbol), (waiver.file, finding.file))
    return all(fnmatchcase(value, pattern) for pattern, value in pairs if pattern)


def as_note(problem: Problem, reason: str) -> Problem:
    finding = problem.finding
    first, newline, rest = finding.message.partition("\n")
    message = f"{first}; {reason}{newline}{rest}"
    return replace(problem, finding=replace(finding, severity=Severity.NOTE, message=message, cure=""))


def after_waivers(problem: Problem, waivers: Sequence[Waiver]) -> Problem:
    for waiver in waivers:
        if waives(waiver, problem.finding):
            return as_note(problem, f"waived: {waiver.reason}")
    return problem
