"""Braces that balance on some sides of a build, and not on others."""

from collections.abc import Iterator
from dataclasses import replace

from patchkit.faults.model import Fault, Problem, severity_if
from patchkit.ggml.hipview import HipView
from patchkit.ggml.predefined import ANY_GPU, HOST
from patchkit.ggml.seen import SeenFile
from patchkit.results import Finding
from patchkit.syntax.c.conditions import CONTINUES, OPENS, Liveness
from patchkit.syntax.c.masking import Directive
from patchkit.syntax.c.tokens import line_number

KIND = "unbalanced-braces"
# Where no target is named, one of each kind that ggml tells apart stands in.
_USUAL_TARGETS = ("gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201")


def _balances(file: SeenFile) -> list[int]:
    return [file.code.count("{", start, end) - file.code.count("}", start, end) for start, end in file.stretches()]


def _uneven_conditionals(file: SeenFile, balances: list[int]) -> list[int]:
    """The offset of each `#if` whose branches do not all open and close as many braces."""
    uneven = []
    chains: list[tuple[Directive, list[int]]] = []
    has_else: set[Directive] = set()
    for directive, balance in zip(file.directives, balances, strict=False):
        if chains:
            chains[-1][1][-1] += balance
        if directive.name in OPENS:
            chains.append((directive, [0]))
        elif chains and directive.name in CONTINUES:
            chains[-1][1].append(0)
            if directive.name == "else":
                has_else.add(chains[-1][0])
        elif chains and directive.name == "endif":
            opening, sums = chains.pop()
            if opening not in has_else:
                sums.append(0)
            if len(set(sums)) > 1 and "__cplusplus" not in opening.argument:
                uneven.append(opening.start)
            if chains:
                chains[-1][1][-1] += sums[0]
    return uneven


def _sides_by_outcome(file: SeenFile, balances: list[int]) -> tuple[set[str], set[str]]:
    """The sides on which the braces do not balance, and those for which that cannot be told."""
    broken: set[str] = set()
    undecided: set[str] = set()
    for lives, sides in file.readings.items():
        sure = [balance for balance, liveness in zip(balances, lives, strict=True) if liveness == Liveness.LIVE]
        doubtful = [balance for balance, liveness in zip(balances, lives, strict=True) if liveness == Liveness.MAYBE]
        if any(doubtful):
            undecided |= sides
        elif sum(sure):
            broken |= sides
    return broken, undecided


def _on_usual_targets(view: HipView, file: SeenFile, balances: list[int]) -> set[str]:
    setting = replace(view.setting, gpu_targets=_USUAL_TARGETS)
    supposed = HipView(
        view.tree, view.layout, setting, view.rocm, [file.source], None if view.is_ggml else view.backend
    )
    if file.path not in supposed.files:
        return set()
    return _sides_by_outcome(supposed.files[file.path], balances)[0]


def _problem(file: SeenFile, offset: int, sides: set[str], is_sure: bool) -> Problem:
    where = ", ".join(sorted(sides - {ANY_GPU, HOST})) or "HIP"
    cause = f"the braces of this file do not balance when it is compiled for {where}"
    advice = "Look for an #if branch that opens or closes a brace which its other branches do not."
    return Problem(Finding(KIND, severity_if(is_sure), file.path, line_number(file.text, offset), "", cause, advice))


def find(view: HipView) -> Iterator[Problem]:
    for file in view.files.values():
        balances = _balances(file)
        uneven = _uneven_conditionals(file, balances)
        if not uneven:
            continue
        broken, undecided = _sides_by_outcome(file, balances)
        if broken:
            yield _problem(file, uneven[0], broken, is_sure=view.is_understood)
        elif ANY_GPU in undecided:
            broken = _on_usual_targets(view, file, balances)
            if broken:
                yield _problem(file, uneven[0], broken, is_sure=False)


FAULT = Fault(KIND, "Braces that do not balance for HIP, or for one GPU family, which is named", find=find)
