"""An fp8 type used before ROCm 6.3 brought it."""

from collections.abc import Iterator

from patchkit.faults.messages import UNKNOWN_NAME
from patchkit.faults.model import Cure, Fault, Problem, Rewrite, Sign, places_of, while_reported
from patchkit.faults.releases import uses_where_absent
from patchkit.ggml.hipview import HipView
from patchkit.syntax.splice import Splice

KIND = "fp8-gate"
_TOO_EARLY, _RIGHT = "60200000", "60300000"
_ADVICE = f"Gate it with `#if HIP_VERSION >= {_RIGHT}`, or use ROCm 6.3 or newer."


def find(view: HipView) -> Iterator[Problem]:
    for name in ("__hip_fp8_e4m3", "__hip_fp8_e5m2"):
        yield from uses_where_absent(view, KIND, name, "<6.3", "6.2", _ADVICE)


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    rewrites = set()
    for place in places_of(problems):
        for branch in place.branches:
            at = place.file.code.find(_TOO_EARLY, branch.opening.start, branch.opening.end)
            if at >= 0:
                rewrites.add(Rewrite(place.file.path, Splice(at, at + len(_TOO_EARLY), _RIGHT)))
    if rewrites:
        why = "Use the fp8 types from ROCm 6.3 on.\n\nROCm 6.2 has only their FNUZ forms."
        yield Cure("gate-fp8", why, while_reported(KIND), rewrites=tuple(sorted(rewrites)))


FAULT = Fault(
    KIND,
    "An fp8 type used before ROCm 6.3",
    "The right version in its `#if`",
    find=find,
    signs=(Sign(UNKNOWN_NAME + r"(__hip_fp8\w*_e[45]m[23])'", "{} came with ROCm 6.3", _ADVICE),),
    cure=cure,
)
