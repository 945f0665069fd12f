"""Checks of calls: those that do not fit the shim's macros, and those that assume 32 lanes."""

import re
from collections.abc import Iterator

from patchkit.faults.problem import Problem, problems_at
from patchkit.ggml.faults import calls_of, misfit_calls
from patchkit.ggml.hipview import HipView

SHUFFLES = ("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor")
_NARROW_TARGET = re.compile(r"\b(?:(?<!long )(?:unsigned|int)|u?int32_t)\s*(?:\)|\s(?:const\s+)?\w+\s*=|>\s*\()\s*$")


def macro_calls(view: HipView) -> Iterator[Problem]:
    for name, definitions in view.defines.items():
        macro, place = next(iter(definitions.values()))
        if macro.parameters is not None and place.file.path == view.shim:
            cause = f"a call of {name} does not fit the shim's macro, which takes ({', '.join(macro.parameters)})"
            cure = "Pass the width: WARP_SIZE." if name.startswith("__shfl") else "Pass exactly those arguments."
            yield from problems_at(
                [call.place for call in misfit_calls(view, name)], "macro-arguments", name, cause, cure
            )


def wave64(view: HipView) -> Iterator[Problem]:
    """These compile, and compute garbage on GCN and CDNA."""
    targets = view.setting.gpu_targets
    if targets and all(re.match(r"gfx1\d", target) for target in targets):
        return
    for name, count in [*((name, 2) for name in SHUFFLES), *((f"{name}_sync", 3) for name in SHUFFLES)]:
        places = [
            call.place for call in calls_of(view, name) if len(call.arguments) == count and not view.defined(name)
        ]
        cause = f"{name} has no width, so it spans 64 lanes on GCN and CDNA"
        yield from problems_at(places, "wave64", name, cause, "Pass the width: WARP_SIZE.", is_sure=False)
    for name in ("__ballot", "__ballot_sync"):
        places = [call.place for call in calls_of(view, name)]
        places = [at for at in places if _NARROW_TARGET.search(at.file.code, max(at.offset - 80, 0), at.offset)]
        cause = f"the result of {name} is cut to 32 bits, and GCN and CDNA have 64 lanes"
        yield from problems_at(places, "wave64", name, cause, "Keep it in a uint64_t.", is_sure=False)
