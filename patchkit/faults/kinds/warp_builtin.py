"""A warp builtin that neither the shim nor this ROCm provides."""

from collections.abc import Iterator

from patchkit.faults import cmake_edits, warp
from patchkit.faults.messages import UNKNOWN_NAME
from patchkit.faults.model import Anchored, Cure, Fault, Problem, Sign, problems_at, while_reported
from patchkit.faults.shim import ENABLE
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import GENERATIONS
from patchkit.ggml.usage import calls_of, usage

KIND = "unmapped-symbol"


def find(view: HipView) -> Iterator[Problem]:
    for name in warp.BUILTINS:
        found = usage(view, name)
        found = found._replace(provided=max(found.provided, warp.rocm_provides(view, name)))
        places = found.unprovided
        if not places:
            continue
        # ROCm's own would refuse a narrow mask, so such a call fails whether or not ROCm has them.
        is_narrow = any(warp.has_narrow_mask(view, call) for call in calls_of(view, name))
        is_sure = not found.provided or (is_narrow and not view.defined(name))
        cause = f"{name} is used, but neither the HIP shim nor ROCm {view.rocm.version or 6} defines it"
        yield from problems_at(places, KIND, name, cause, f"Give {view.shim} a stand-in for it.", is_sure)


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name = problems[0].finding.symbol
    calls = list(calls_of(view, name))
    is_for_any_wave = bool(calls) and all(warp.has_wide_mask(view, call) for call in calls)
    if is_for_any_wave and warp.is_in_generation(name, GENERATIONS[0]) and not view.defined_for_rocm(ENABLE):
        yield from _switched_on(view, name)
    yield from warp.common_cures(view, problems)


def _switched_on(view: HipView, name: str) -> Iterator[Cure]:
    why = "Switch ROCm 6's own warp builtins on.\n\nThe calls pass masks of 64 bits, as those builtins want."
    need = while_reported(KIND, name)
    if not view.defined(ENABLE):
        edit = Anchored(view.shim, "#include <hip/hip_runtime.h>", "insert_before", f"#define {ENABLE}")
        yield Cure("enable-warp-builtins", why, need, (edit,))
    # The shim is too late where another header has included ROCm's before it.
    listing = cmake_edits.hip_listing(view)
    rewrite = listing and cmake_edits.addition(view, listing, f"add_compile_definitions({ENABLE})")
    if rewrite:
        yield Cure("enable-warp-builtins-in-cmake", why, need, rewrites=(rewrite,))


FAULT = Fault(
    KIND,
    "A warp builtin that ROCm 6 lacks: `__shfl_*_sync`, a vote, `__syncwarp`",
    "A stand-in in the shim, with warps of 32 lanes; ROCm's own, for 64-bit masks; or the other branch of its `#if`",
    find=find,
    signs=(
        Sign(
            UNKNOWN_NAME + r"(__\w+)'",
            "neither the shim nor this ROCm defines {}",
            "Give vendors/hip.h a stand-in, as `patchkit scan --fix` does. ROCm 7 has its own, for 64-bit masks.",
            accepts=warp.BUILTINS.__contains__,
        ),
    ),
    cure=cure,
)
