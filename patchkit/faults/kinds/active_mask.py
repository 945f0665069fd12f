"""ROCm's own __activemask beside votes that count 32 lanes. It compiles, and gives a wave's second warp the first's."""

from collections.abc import Iterator

from patchkit.faults import warp
from patchkit.faults.model import Cure, Fault, Problem, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.usage import usage

KIND = "wave64"


def find(view: HipView) -> Iterator[Problem]:
    if not any(warp.picks_its_half(view, vote) for vote in warp.VOTES):
        return
    if warp.rocm_provides(view, warp.ACTIVE_MASK):
        places = usage(view, warp.ACTIVE_MASK).unprovided
        cause = f"{warp.ACTIVE_MASK} spans 64 lanes on GCN and CDNA, but the shim's votes cover only 32"
        yield from problems_at(places, KIND, warp.ACTIVE_MASK, cause, f"Give {view.shim} a stand-in.", is_sure=False)


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    return warp.stand_in(view, warp.ACTIVE_MASK)


FAULT = Fault(
    KIND,
    "ROCm's own `__activemask` beside stand-ins for the votes. A warning",
    "Its stand-in too",
    find=find,
    cure=cure,
    cures_warnings=True,
    is_advice=True,
)
