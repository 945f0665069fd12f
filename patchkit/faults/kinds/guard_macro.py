"""A test for HIP by the spelling that this tree does not define. ggml renamed the macro in late 2024."""

import re
from collections.abc import Iterator
from dataclasses import replace

from patchkit.faults.messages import CompileError
from patchkit.faults.model import Condition, Cure, Fault, Problem, Rewrite, Round, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import BACKEND_MACROS
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import strongest
from patchkit.syntax.c.conditions import CONTINUES, OPENS
from patchkit.syntax.c.masking import Directive
from patchkit.syntax.c.tokens import words
from patchkit.syntax.splice import Splice

KIND = "guard-macro"


def _tests_only(directive: Directive | None, name: str) -> bool:
    """Whether it is a condition on `name`, and not on the other spelling too."""
    if directive is None or directive.name not in OPENS + CONTINUES or name not in directive.argument:
        return False
    return set(words(directive.argument)).intersection(BACKEND_MACROS["hip"]) == {name}


def _dead_tests(view: HipView, name: str) -> list[Place]:
    if view.defined(name) or name == view.hip_macro:
        return []
    return [place for place in view.mentions(name) if _tests_only(place.directive, name)]


def _problems(view: HipView, name: str, places: list[Place], is_sure: bool) -> list[Problem]:
    cause = f"{name} is tested, but this tree defines only {view.hip_macro}"
    return problems_at(places, KIND, name, cause, f"Test {view.hip_macro}.", is_sure)


def find(view: HipView) -> Iterator[Problem]:
    for name in BACKEND_MACROS["hip"]:
        for problem in _problems(view, name, _dead_tests(view, name), is_sure=False):
            yield replace(problem, suspect_macro=name)


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    """An error in a branch that the right spelling would have kept from HIP."""
    around = [directive for branch in place.branches for directive in branch.chain]
    for name in BACKEND_MACROS["hip"]:
        tests = [test for test in _dead_tests(view, name) if test.file is place.file and test.directive in around]
        if tests:
            return _problems(view, name, tests, is_sure=True)[0]
    return None


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    """Every test is corrected, also in dead branches, as those that define a macro and those that use it must agree."""
    name, right = problems[0].finding.symbol, view.hip_macro
    rewrites = []
    for file in view.files.values():
        for directive in file.directives:
            if _tests_only(directive, name):
                for found in re.compile(rf"\b{name}\b").finditer(file.code, directive.start, directive.end):
                    rewrites.append(Rewrite(file.path, Splice(*found.span(), right)))
    why = f"Test {right}, not {name}.\n\nThis tree defines only the first."
    review = "it turns on the code that was written for HIP behind those tests"
    yield Cure(
        f"test-{right}", why, {"misspelled": (name,)}, rewrites=tuple(rewrites), review=review, round=Round.GUARDS
    )


FAULT = Fault(
    KIND,
    "`GGML_USE_HIP` tested where only `GGML_USE_HIPBLAS` is defined, or the reverse",
    "The tree's spelling",
    find=find,
    explain=explain,
    cure=cure,
    condition=Condition("misspelled", lambda view, name: strongest(_dead_tests(view, name))),
)
