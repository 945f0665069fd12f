"""Code that assumes 32 lanes. It compiles, and computes garbage on GCN and CDNA."""

import re
from collections.abc import Iterator

from patchkit.faults.model import Fault, Problem, problems_at
from patchkit.faults.warp import ARGUMENTS_WITHOUT_WIDTH, picks_its_half
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import calls_of
from patchkit.syntax.c.tokens import line_start

KIND = "wave64"
_NARROW_TARGET = re.compile(r"\b(?:(?<!long )(?:unsigned|int)|u?int32_t)\s*(?:\)|\s(?:const\s+)?\w+\s*=|>\s*\()\s*$")


def _is_narrowed(place: Place) -> bool:
    code = place.file.code
    return bool(_NARROW_TARGET.search(code, line_start(code, place.offset), place.offset))


def find(view: HipView) -> Iterator[Problem]:
    targets = view.setting.gpu_targets
    if targets and all(re.match(r"gfx1\d", target) for target in targets):
        return
    for name, count in ARGUMENTS_WITHOUT_WIDTH.items():
        if not view.defined(name):
            places = [call.place for call in calls_of(view, name) if len(call.arguments) == count]
            cause = f"{name} has no width, so it spans 64 lanes on GCN and CDNA"
            yield from problems_at(places, KIND, name, cause, "Pass the width: WARP_SIZE.", is_sure=False)
    for name in ("__ballot", "__ballot_sync"):
        if not picks_its_half(view, name):
            places = [call.place for call in calls_of(view, name) if _is_narrowed(call.place)]
            cause = f"the result of {name} is cut to 32 bits, and GCN and CDNA have 64 lanes"
            yield from problems_at(places, KIND, name, cause, "Keep it in a uint64_t.", is_sure=False)


FAULT = Fault(
    KIND,
    "A ballot cut to 32 bits, or a shuffle without a width. A warning",
    find=find,
    is_advice=True,
)
