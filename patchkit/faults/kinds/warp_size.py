"""The wave size taken for a constant, in one of the two ways that ROCm 7 dropped."""

import re
from collections.abc import Iterator

from patchkit.faults import shim
from patchkit.faults.messages import UNKNOWN_NAME, CompileError
from patchkit.faults.model import Cure, Fault, Problem, Rewrite, Sign, places_of, problems_at, while_reported
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import GENERATIONS
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import usage
from patchkit.syntax.c.conditions import CONTINUES, OPENS, Liveness
from patchkit.syntax.c.definitions import enclosing_function
from patchkit.syntax.splice import Splice

KIND = "warp-size"
_MACROS = ("__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__")
_ADVICE = "Use 64 where __GFX8__ or __GFX9__ is defined, and else 32; or build with ROCm 6."
_CONSTANT_CONTEXT = re.compile(
    r"(\bconstexpr\b[^(=]*=|\bstatic_assert\b|\bif\s+constexpr\s*\([^)]*$|__shared__[^=]*\[)"
)
_VALUE = """\
#if defined(__GFX8__) || defined(__GFX9__)
#define {name} 64
#else
#define {name} 32
#endif"""


def _needs_a_constant(place: Place) -> bool:
    code = place.file.code
    statement = code[max(code.rfind(mark, 0, place.offset) for mark in ";{}") + 1 : place.offset]
    if statement.split()[-1:] == ["return"] and (function := enclosing_function(place.file.text, place.offset)):
        return "constexpr" in code[function.start : function.name_at]
    return bool(_CONSTANT_CONTEXT.search(statement))


def _on_rocm_7(place: Place, view: HipView) -> bool:
    return view.rocm.version is not None or place.liveness == Liveness.LIVE


def find(view: HipView) -> Iterator[Problem]:
    if GENERATIONS[-1] not in view.rocm.generations:
        return
    is_sure = view.rocm.version is not None
    for name in _MACROS:
        found = usage(view, name)
        if found.provided:
            continue
        # Under a test of the macro itself, the tree has allowed for its absence.
        places = [place for place in found.places if place.liveness == Liveness.LIVE]
        yield from problems_at(places, KIND, name, f"{name} is used, but ROCm 7 dropped it", _ADVICE, is_sure)
        compared = [place for place in view.mentions(name) if _is_compared(place, name)]
        if not places:
            cause = f"{name} counts as 0 in this #if, as ROCm 7 dropped it"
            yield from problems_at(compared, KIND, name, cause, _ADVICE, is_sure=False)
    places = [place for place in usage(view, "warpSize").places if _on_rocm_7(place, view) and _needs_a_constant(place)]
    cause = "warpSize is used as a constant, which it is not in ROCm 7"
    yield from problems_at(places, KIND, "warpSize", cause, _ADVICE, is_sure)


def _is_compared(place: Place, name: str) -> bool:
    directive = place.directive
    if directive is None or directive.name not in OPENS + CONTINUES or "defined" in directive.argument:
        return False
    return bool(re.search(rf"{name}\s*[=<>!]", directive.argument)) and place.liveness == Liveness.LIVE


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    """For contexts that text does not show, such as a template's argument."""
    own_line = [at for at in view.mentions("warpSize") if at.file is place.file and at.line == place.line]
    if not own_line or not re.search(r"constant|constexpr|invalid explicitly-specified argument", error.output):
        return None
    return problems_at(own_line, KIND, "warpSize", "warpSize is not a constant in ROCm 7", _ADVICE)[0]


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name = problems[0].finding.symbol
    why = f"Stop using {name} as a constant.\n\nROCm 7 dropped that. A wave has 64 lanes on GCN and CDNA, and else 32."
    if name in _MACROS:
        lines = f"#ifndef {name}\n{_VALUE.format(name=name)}\n#endif"
        yield from shim.shim_cure(view, f"define-{name.strip('_').lower()}", why, {"unmapped": (name,)}, lines)
        return
    # CUDA's warpSize is no constant either, so only HIP compiles these places.
    size = "GGML_HIP_WAVE_SIZE"
    rewrites = [Rewrite(at.file.path, Splice(at.offset, at.offset + len(name), size)) for at in places_of(problems)]
    if not view.defined(size):
        rewrites += shim.after_includes(view, _VALUE.format(name=size))
    yield Cure("constant-wave-size", why, while_reported(KIND, name), rewrites=tuple(rewrites))


FAULT = Fault(
    KIND,
    "`warpSize` as a constant, or `__AMDGCN_WAVEFRONT_SIZE`, on ROCm 7",
    "A macro for the wave size of each GPU family",
    find=find,
    signs=(Sign(UNKNOWN_NAME + r"(__AMDGCN_WAVEFRONT_SIZE_*)'", "ROCm 7 dropped {}", _ADVICE),),
    explain=explain,
    cure=cure,
)
