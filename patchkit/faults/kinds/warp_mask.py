"""A mask of 32 bits given to ROCm's own warp builtins."""

from collections.abc import Iterator

from patchkit.faults import warp
from patchkit.faults.messages import CompileError
from patchkit.faults.model import Fault, Problem, Sign, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import calls_of, usage
from patchkit.syntax.c.conditions import Liveness

KIND = "warp-sync-builtins"
_WORDING = "The mask must be a 64-bit integer"
_ADVICE = "Give vendors/hip.h macros that drop the mask. Turning ROCm's builtins off is not enough."


def _problems(name: str, places: list[Place]) -> list[Problem]:
    return problems_at(places, KIND, name, f"{name} gets a 32-bit mask, and ROCm's own wants 64 bits", _ADVICE)


def find(view: HipView) -> Iterator[Problem]:
    for name in warp.BUILTINS:
        if name in view.words and warp.rocm_provides(view, name) == Liveness.LIVE and not usage(view, name).provided:
            yield from _problems(
                name, [call.place for call in calls_of(view, name) if warp.has_narrow_mask(view, call)]
            )


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    """The compiler names the builtin in a note, whatever the form of the mask."""
    for name in warp.BUILTINS:
        if _WORDING in error.text and f"specialization '{name}<" in error.output:
            return _problems(name, [place])[0]
    return None


FAULT = Fault(
    KIND,
    "A 32-bit mask given to ROCm's own warp builtins",
    "The same stand-ins, or the other branch",
    find=find,
    signs=(Sign(_WORDING, "ROCm's own warp builtins were picked, and they want a 64-bit mask", _ADVICE),),
    explain=explain,
    cure=warp.common_cures,
)
