"""Checks for NVIDIA's names and headers in the text that HIP compiles."""

import re
from collections import defaultdict
from collections.abc import Iterator

from patchkit.faults.hip_names import likely_alias
from patchkit.faults.problem import Problem, problems_at
from patchkit.ggml.hipview import HipView, Place
from patchkit.ggml.unmapped import mentions, usage
from patchkit.support.versions import in_range
from patchkit.syntax.c.conditions import Liveness

# Found in two steps, as a search that starts with a literal is much the faster.
_CLUE = re.compile(r"cu[A-Zdb]\w*|CU\w+|nv[_c]\w+")
_CUDA_NAME = re.compile(
    r"(?:make_)?(?:cuda|cublas|cu)[A-Z][a-z0-9]\w*|cuda(?:IPC|UUID)\w*|CU[a-z]{3}\w*|(?:CUBLAS|CU|CUDART)_[A-Z0-9_]+"
    r"|CUDA_(?:[RC]_\d\w+|SUCCESS|ERROR_\w+|VERSION)|(?:__)?nv_(?:bfloat|fp\d|half|cvt)\w*|nvcuda|cub"
)
_WARP_SYNC = (
    *("__shfl_sync", "__shfl_up_sync", "__shfl_down_sync", "__shfl_xor_sync", "__all_sync", "__any_sync"),
    *("__ballot_sync", "__match_any_sync", "__reduce_add_sync", "__syncwarp"),
)
_NVIDIA_ONLY = ("__dp4a", "__vsub4", "__vsubss4", "__vadd4", "__vcmpeq4", "__vcmpne4", "__nanosleep", "__trap")
_NVIDIA_HEADER = re.compile(
    r"(cuda|cublas|curand|cusparse|cusolver|cudnn|cufft|nvml|nvrtc|nvToolsExt|nccl|mma|cooperative_groups)\w*\.h(pp)?"
    r"|(cub|cuda|cooperative_groups|nvtx3|cutlass)/.*"
)
IN_COMMON_HEADER = ("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cuda_fp16.h", "cuda_bf16.h", "cublas_v2.h")


def _candidates(view: HipView) -> dict[str, list[Place]]:
    found = defaultdict(list)
    for file in view.files.values():
        for clue in _CLUE.finditer(file.code):
            start = clue.start()
            while start and (file.code[start - 1].isalnum() or file.code[start - 1] == "_"):
                start -= 1
            name = file.code[start : clue.end()]
            is_pasted = "##" in file.code[max(start - 3, 0) : clue.end() + 3]
            is_name = (
                name != "cub"
                or file.code.startswith("::", clue.end())
                or "namespace" in file.code[max(start - 12, 0) : start]
            )
            if is_name and not is_pasted and _CUDA_NAME.fullmatch(name) and (place := view.place(file, start)).liveness:
                found[name].append(place)
    return found


def _has_warp_builtins(view: HipView) -> Liveness:
    """ROCm 6 has them on request, and ROCm 7 unless they are declined."""
    rocm = view.setting.rocm
    requested, declined = view.defined("HIP_ENABLE_WARP_SYNC_BUILTINS"), view.defined("HIP_DISABLE_WARP_SYNC_BUILTINS")
    in_seven = Liveness(Liveness.LIVE - declined)
    if rocm is None:
        return requested if requested == in_seven else Liveness.MAYBE
    return in_seven if in_range(rocm, ">=6.5") else requested


def unmapped_names(view: HipView) -> Iterator[Problem]:
    candidates = _candidates(view) | {name: mentions(view, name) for name in (*_WARP_SYNC, *_NVIDIA_ONLY)}
    for name, places in sorted(candidates.items()):
        uses, provided = usage(view, name, places)
        if name in _WARP_SYNC:
            provided = max(provided, _has_warp_builtins(view))
        # Where both the use and the alias depend on something unknown, it is most likely the same thing.
        uses = [place for place in uses if place.liveness > provided]
        alias = likely_alias(name)
        cure = (
            f"Add `#define {name} {alias}` to {view.shim}."
            if alias
            else f"Guard the use, or give {view.shim} a stand-in."
        )
        if name == "cudaEventCreate":
            cure = "Call cudaEventCreateWithFlags, which the shim maps."
        cause = (
            f"{name} is used, but the HIP shim {'defines it only in some builds' if provided else 'does not define it'}"
        )
        yield from problems_at(uses, "unmapped-symbol", name, cause, cure, is_sure=not provided)


def nvidia_headers(view: HipView) -> Iterator[Problem]:
    for header, place in view.foreign_includes.values():
        # The build may have include folders that the view does not know, so a namesake in the tree excuses it.
        if _NVIDIA_HEADER.fullmatch(header) and not _is_in_tree(view, header, place):
            cure = (
                "Include common.cuh instead." if header in IN_COMMON_HEADER else "Guard it, and the code that needs it."
            )
            yield from problems_at(
                [place], "nvidia-header", header, f"{header} is NVIDIA's header, and ROCm lacks it", cure
            )


def _is_in_tree(view: HipView, header: str, place: Place) -> bool:
    if place.liveness != Liveness.LIVE:
        return False
    return any(path.endswith(f"/{header}") and "/vendors/" not in path for path in view.tree.paths(view.layout.cuda))


def error_directives(view: HipView) -> Iterator[Problem]:
    for file in view.files.values():
        for directive, liveness in zip(file.directives, file.lives, strict=False):
            if directive.name == "error" and liveness == Liveness.LIVE:
                text = file.text[directive.start : directive.end].strip()
                place = Place(file, directive.start, liveness)
                yield from problems_at(
                    [place], "error-directive", "", f"HIP reaches `{text}`", "See what its #if asks for."
                )
