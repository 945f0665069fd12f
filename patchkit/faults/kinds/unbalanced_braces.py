"""Braces that balance on some sides of a build, and not on others."""

from collections.abc import Iterator
from dataclasses import replace

from patchkit.faults.model import Fault, Problem, severity_if
from patchkit.ggml.hipview import HipView
from patchkit.ggml.predefined import ANY_GPU, HOST
from patchkit.ggml.seen import SeenFile
from patchkit.results import Finding
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.tokens import line_number

KIND = "unbalanced-braces"
# Where no target is named, one of each kind that ggml tells apart stands in.
_USUAL_TARGETS = ("gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201")


def _balances(file: SeenFile) -> list[int]:
    return [file.code.count("{", start, end) - file.code.count("}", start, end) for start, end in file.stretches()]


def _sides_by_outcome(file: SeenFile) -> tuple[set[str], set[str]]:
    """The sides on which the braces do not balance, and those for which that cannot be told."""
    balances = _balances(file)
    broken: set[str] = set()
    undecided: set[str] = set()
    for lives, sides in file.readings.items():
        counted = [
            (balance, liveness) for balance, liveness in zip(balances, lives, strict=True) if balance and liveness
        ]
        if any(liveness == Liveness.MAYBE for _, liveness in counted):
            undecided |= sides
        elif sum(balance for balance, _ in counted):
            broken |= sides
    return broken, undecided


def _first_uneven_branch(file: SeenFile) -> int:
    """The line of the first branch that HIP's sides disagree on or skip, and that opens or closes a brace."""
    for index, balance in enumerate(_balances(file)):
        if balance and any(not lives[index] for lives in file.readings):
            return line_number(file.text, file.stretches()[index][0])
    return 1


def _problem(file: SeenFile, sides: set[str], is_sure: bool) -> Problem:
    where = ", ".join(sorted(sides - {ANY_GPU, HOST})) or "HIP"
    cause = f"the braces of this file do not balance when it is compiled for {where}"
    advice = "Look for an #if branch that opens or closes a brace which its other branches do not."
    return Problem(Finding(KIND, severity_if(is_sure), file.path, _first_uneven_branch(file), "", cause, advice))


def find(view: HipView) -> Iterator[Problem]:
    doubtful = []
    for file in view.files.values():
        if all(min(lives) == Liveness.LIVE for lives in file.readings):
            continue  # no #if takes part
        broken, undecided = _sides_by_outcome(file)
        if broken:
            yield _problem(file, broken, is_sure=True)
        elif ANY_GPU in undecided:
            doubtful.append(file)
    if doubtful:
        setting = replace(view.setting, gpu_targets=_USUAL_TARGETS)
        supposed = HipView(view.tree, view.layout, setting, view.rocm, only={file.source for file in doubtful})
        for file in filter(None, (supposed.files.get(file.path) for file in doubtful)):
            broken, _ = _sides_by_outcome(file)
            if broken:
                yield _problem(file, broken, is_sure=False)


FAULT = Fault(KIND, "Braces that do not balance for HIP, or for one GPU family, which is named", find=find)
