"""A GPU target that the shim leaves out of a list which has its siblings. It then compiles as another family."""

import re
from collections.abc import Iterator

from patchkit.faults.model import Cure, Fault, Problem, Rewrite, places_of, problems_at, while_reported
from patchkit.ggml.gpus import family, is_chip, processor
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place, SeenFile
from patchkit.syntax.c.conditions import Liveness, branches_around, parse_define
from patchkit.syntax.splice import Splice

KIND = "family-list"
_LISTED_CHIP = re.compile(r"defined\s*\(?\s*__(gfx\w+?)__\s*\)?")
_FEWEST_SIBLINGS = 2  # a list of one is about that chip, and not about its family


def _is_reached(shim: SeenFile, index: int) -> bool:
    """What stands before an `#elif` is another chip's branch, so the `#if` of its chain decides."""
    branches = branches_around(shim.directives, shim.directives[index].end)
    return bool(branches and shim.lives[shim.directives.index(branches[0].chain[0])])


def _lists(view: HipView) -> Iterator[tuple[Place, str, list[str]]]:
    """Each `#if` of the shim that only lists chips, the macro that it defines, and the chips."""
    shim = view.files[view.shim]
    for index, (test, following) in enumerate(zip(shim.directives, shim.directives[1:], strict=False)):
        defined = parse_define(following.argument)
        is_list = test.name in ("if", "elif") and not _LISTED_CHIP.sub("", test.argument).strip(" \t|()")
        if is_list and following.name == "define" and defined and _is_reached(shim, index):
            yield Place(shim, test.start, Liveness.LIVE, test), defined[0], _LISTED_CHIP.findall(test.argument)


def _is_unknown(view: HipView, chip: str, listed: set[str]) -> bool:
    """Whether no list has it, and no macro such as __GFX12__ stands for it."""
    generation = chip[3:-2]
    if not listed or chip in listed or f"__GFX{generation}__" in view.files[view.shim].words:
        return False
    # Early shims list RDNA only, and mean GCN or CDNA by all the rest.
    return generation != "9" or any(other.startswith("gfx9") for other in listed)


def _problems_of(view: HipView, chip: str, lists: list[tuple[Place, str, list[str]]]) -> list[Problem]:
    problems = []
    for place, macro, chips in lists:
        siblings = [other for other in chips if family(other) == family(chip)]
        has_macro = any(chip in others for _, name, others in lists if name == macro)
        if len(siblings) >= _FEWEST_SIBLINGS and not has_macro:
            cause = f"the shim defines {macro} for {', '.join(siblings)}, but not for {chip}"
            advice = f"Add `defined(__{chip}__)` to the list, or the host may pick a kernel that was not compiled."
            problems += problems_at([place], KIND, chip, cause, advice, is_sure=False)
    if problems or not _is_unknown(view, chip, {other for _, _, chips in lists for other in chips}):
        return problems
    cause, advice = f"the shim has {chip} in none of its lists of GPU families", "Add it to the list of its family."
    return problems_at([lists[0][0]._replace(directive=None)], KIND, chip, cause, advice, is_sure=False)


def find(view: HipView) -> Iterator[Problem]:
    if view.shim in view.files:
        lists = list(_lists(view))
        for chip in sorted(filter(is_chip, set(map(processor, view.setting.gpu_targets)))):
            yield from _problems_of(view, chip, lists)


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    chip = problems[0].finding.symbol
    rewrites = []
    for place in places_of(problems):
        if place.directive:
            end = place.offset + len(place.file.code[place.offset : place.directive.end].rstrip())
            rewrites.append(Rewrite(place.file.path, Splice(end, end, f" || defined(__{chip}__)")))
    if rewrites:
        why = f"List {chip} with its siblings in the HIP shim."
        review = f"it turns on the kernels of that family for {chip}"
        yield Cure(f"list-{chip}", why, while_reported(KIND, chip), rewrites=tuple(rewrites), review=review)


FAULT = Fault(
    KIND,
    "A target that is missing from the shim's list of its family. A warning",
    "The target, beside its siblings",
    find=find,
    cure=cure,
    cures_warnings=True,
    is_advice=True,
    is_of_ggml=True,
)
