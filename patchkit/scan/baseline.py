"""Tells the findings that an earlier tree had already, and those that a newer ROCm does not have."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from patchkit.faults.detection import Found, detect, error_keys
from patchkit.faults.model import Problem
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import GENERATIONS
from patchkit.results import Finding, Severity
from patchkit.support.trees import Tree


@dataclass(frozen=True)
class Baseline:
    """The findings of the tree `old`, to hold those of `new` against."""

    findings: Sequence[Finding]
    old: Tree
    new: Tree

    def is_new(self, finding: Finding) -> bool:
        """Lines move, so they do not count. A warning that has become an error is new."""
        for old in self.findings:
            symbol = old.symbol
            if symbol == posixpath.basename(old.file):
                symbol = posixpath.basename(finding.file)
            is_same = (old.kind, symbol) == (finding.kind, finding.symbol)
            if is_same and old.severity in (finding.severity, Severity.ERROR) and self._became(old.file, finding.file):
                return False
        return True

    def _became(self, old_path: str, new_path: str) -> bool:
        """As for git, a file was renamed if it is gone, and a new one has half of its lines."""
        if old_path == new_path:
            return True
        before, after = self.old.get(old_path), self.new.get(new_path)
        if not before or not after or self.new.get(old_path) or self.old.get(new_path):
            return False
        return SequenceMatcher(None, before.data.splitlines(), after.data.splitlines()).quick_ratio() >= 0.5


def naming_newer_rocm(view: HipView, found: list[Found]) -> list[Problem]:
    """The cure of each error that ROCm 7 does not have says so."""
    problems = [problem for _, problem in found]
    if view.rocm.generations != GENERATIONS[:1] or not error_keys(found):
        return problems
    # A mask that is too narrow is another kind of error there, but still an error.
    remaining = {(symbol, file) for _, symbol, file in error_keys(detect(view.on_rocm(GENERATIONS[-1])))}
    for index, problem in enumerate(problems):
        finding = problem.finding
        if problem.is_error and (finding.symbol, finding.file) not in remaining:
            cure = f"{finding.cure} ROCm 7 does not have this error: `patchkit toolchain install --rocm 7` gets it."
            problems[index] = replace(problem, finding=replace(finding, cure=cure))
    return problems


def only_builds_on_rocm_7(view: HipView) -> bool:
    """Whether ROCm 7 takes some of ROCm 6's errors away, and brings none of its own."""
    on_older = error_keys(detect(view.on_rocm(GENERATIONS[0])))
    return bool(on_older) and error_keys(detect(view.on_rocm(GENERATIONS[-1]))) < on_older
