"""NVIDIA's assembly language on a path that HIP compiles."""

import re
from collections.abc import Iterator
from dataclasses import replace

from patchkit.faults.guards import by_back_end, other_branch
from patchkit.faults.model import (
    Cure,
    Fault,
    Problem,
    Proof,
    Rewrite,
    Round,
    Sign,
    places_of,
    problems_at,
    while_reported,
)
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import effective_liveness, is_emitted
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.definitions import enclosing_function

KIND = "inline-ptx"
_ADVICE = "Put it under an #if for CUDA, and write the same in C++ for HIP."
_CAUSE = "this is PTX, which only NVIDIA's GPUs run"
_ONLY_ADVICE = "prefetch"
_KEYWORDS = ("asm", "__asm", "__asm__")
_STATEMENT = re.compile(r"\b(asm|__asm|__asm__)\b(?:\s+(?:volatile|__volatile__))?(?=\s*\()")
# PTX joins an instruction's parts with dots, and AMD's and x86's languages do not.
_PTX = re.compile(r'"[\s{]*(?:@!?%?\w+\s+)?(?:[a-z][a-z0-9]*(?:\.[\w:]+)+|\.reg\b|(?:exit|trap|ret);)')
_PREFETCH = re.compile(
    r'''\w+(?:\s+\w+)?\s*\(\s*"\s*prefetchu?\.[\w.:]+\s*\[%0(?:\s*\+\s*\d+)?\]\s*;?(?:\s|\\n)*"'''
    r"""\s*:\s*:\s*"l"\s*(?P<address>\([^;"]*?\))\s*(?::\s*"memory"\s*)?\)\s*;"""
)
_NVIDIA_REGISTER = re.compile(r'"[=+]?[flhd]"\s*\(')


def find(view: HipView) -> Iterator[Problem]:
    prefetches, others = [], []
    for found, place in view.search(_STATEMENT, *_KEYWORDS):
        call = call_arguments(place.file.code, found.end())
        statement = place.file.text[found.end() : call[1]] if call else ""
        if not _PTX.search(statement):
            continue
        liveness = effective_liveness(view, place, found[1])
        # The front end refuses NVIDIA's kinds of register anywhere. The rest fails only where code is generated.
        if not _NVIDIA_REGISTER.search(statement):
            liveness = min(liveness, max(is_emitted(view, place), _if_exported(place.file.text, place.offset)))
        if not liveness:
            continue
        place = place._replace(liveness=liveness)
        if _prefetch_at(place):
            prefetches.append(place)
        else:
            others.append(place)
    for problem in problems_at(
        prefetches,
        KIND,
        "asm",
        _CAUSE,
        "Put it under an #if for CUDA. It is only a prefetch hint, so HIP can do without it.",
    ):
        yield replace(problem, cause=_ONLY_ADVICE, proof=Proof.GPU_CODE)
    for problem in problems_at(others, KIND, "asm", _CAUSE, _ADVICE):
        yield replace(problem, proof=Proof.GPU_CODE)


def _prefetch_at(place: Place) -> re.Match[str] | None:
    if place.directive is not None:
        return None
    return _PREFETCH.match(place.file.text, place.offset)


def _if_exported(text: str, offset: int) -> Liveness:
    """A device function that is neither static nor inline is meant to be called, though no caller is seen."""
    function = enclosing_function(text, offset)
    if function and not re.search(r"static|inline|template", text[function.start : function.name_at]):
        return Liveness.MAYBE
    return Liveness.DEAD


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    places = places_of(problems)
    if problems[0].cause == _ONLY_ADVICE:
        why = "Leave PTX prefetches out of HIP builds.\n\nThey are only hints to the cache, so no result changes."
        rewrites = tuple(_left_out(view, place) for place in places)
        yield Cure("guard-prefetch", why, while_reported(KIND), rewrites=rewrites, round=Round.BRANCHES)
    yield from other_branch(view, "PTX", places, while_reported(KIND))


def _left_out(view: HipView, place: Place) -> Rewrite:
    """It stays a statement, since it may be all of an `if`. Its operands stay used, for the sake of -Werror."""
    found = _prefetch_at(place)
    assert found
    for_hip = f"(void) {found['address']};"
    return Rewrite(place.file.path, by_back_end(view, place.file.text, place.offset, found.end(), for_hip))


FAULT = Fault(
    KIND,
    "Inline PTX",
    "The other branch of its `#if`, where it has one; a guard, for a prefetch",
    find=find,
    signs=(
        Sign(
            r"invalid (?:input|output) constraint '[=+]?[flhd]' in (asm)"
            r"|invalid instruction\n(?:.*\n){0,4}.*<inline (asm)>",
            "the inline assembly is not AMD's; most likely it is PTX",
            _ADVICE,
        ),
    ),
    cure=cure,
)
