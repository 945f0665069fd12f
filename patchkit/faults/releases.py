"""Finds uses of a name that only some ROCm releases have."""

from patchkit.faults.model import Problem, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.predefined import HOST, predefined
from patchkit.ggml.rocm import Rocm
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import usage
from patchkit.support.versions import in_range
from patchkit.syntax.c.conditions import Liveness, life_at


def uses_where_absent(view: HipView, kind: str, name: str, lacking: str, example: str, advice: str) -> list[Problem]:
    """`lacking` is the range of releases without the name, and `example` one of them."""
    rocm = view.rocm.version
    places, provided = usage(view, name)
    if provided or (rocm and not in_range(rocm, lacking)):
        return []
    if rocm is None:
        places = [place._replace(liveness=Liveness.LIVE) for place in places if _is_reached_on(view, place, example)]
    cause = f"{name} is used, but ROCm {rocm or lacking} does not have it"
    return problems_at(places, kind, name, cause, advice, is_sure=rocm is not None)


def _is_reached_on(view: HipView, place: Place, rocm: str) -> bool:
    macros = predefined(HOST, Rocm(rocm).hip_version)
    macros.known |= view.given
    return life_at(place.file.text, place.offset, macros) == Liveness.LIVE
