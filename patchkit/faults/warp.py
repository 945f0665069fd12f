"""CUDA's warp builtins: when ROCm has its own, and stand-ins that treat each 32 lanes of a wave as a warp."""

import re
from collections.abc import Iterator

from patchkit.faults.model import Cure
from patchkit.faults.shim import inclusion, shim_cure
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import GENERATIONS, table
from patchkit.ggml.usage import Call
from patchkit.syntax.c.conditions import Liveness

ENABLE, DISABLE = "HIP_ENABLE_WARP_SYNC_BUILTINS", "HIP_DISABLE_WARP_SYNC_BUILTINS"
SHUFFLES = ("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor")
BUILTINS = (
    *(f"{name}_sync" for name in SHUFFLES),
    *(
        "__all_sync",
        "__any_sync",
        "__ballot_sync",
        "__activemask",
        "__syncwarp",
        "__match_any_sync",
        "__match_all_sync",
    ),
    *(f"__reduce_{operation}_sync" for operation in ("add", "min", "max", "and", "or", "xor")),
)
# These declare overloads of the builtins, which a macro of the same name would garble.
_OVERLOADING_HEADERS = ("hip/hip_fp16.h", "hip/hip_bf16.h", "hip/hip_cooperative_groups.h")
_NARROW_LITERAL = re.compile(r"[(~\s-]*(0[xX][0-9a-fA-F]{1,8}|\d{1,10})[uU]?[)\s]*|UINT(32)?_MAX")
_WIDE_LITERAL = re.compile(r"[(~\s-]*(0[xX][0-9a-fA-F]{9,16}\w*|\w+[lL][uU]?)[)\s]*|UINT64_MAX")
_NARROW_TYPE = r"(?:unsigned(?:\s+int)?|(?<!long )int|u?int32_t)"

_SHUFFLE = """\
template <typename T>
static __device__ __forceinline__ T ggml_hip{shuffle}(T value, int lane, int width = 32) {{
    return _{shuffle}(value, lane, width);
}}
#define {name}(mask, ...) ggml_hip{shuffle}(__VA_ARGS__)"""
# A wave of 64 lanes holds two warps, and each must see its own half of the ballot.
_OWN_HALF = "((unsigned int) (__ballot({}) >> (__lane_id() & 32)))"
_STAND_INS = {
    "__ballot_sync": f"#define __ballot_sync(mask, ...) ({_OWN_HALF.format('!!(__VA_ARGS__)')} & (unsigned) (mask))",
    "__any_sync": f"#define __any_sync(mask, ...) (({_OWN_HALF.format('!!(__VA_ARGS__)')} & (mask)) != 0)",
    "__all_sync": f"#define __all_sync(mask, ...) (({_OWN_HALF.format('!(__VA_ARGS__)')} & (mask)) == 0)",
    "__activemask": f"#define __activemask() {_OWN_HALF.format('1')}",
    "__syncwarp": """\
static __device__ __forceinline__ void ggml_hip_syncwarp() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#define __syncwarp(...) ggml_hip_syncwarp()""",
}


def is_in_generation(name: str, generation: str) -> bool:
    """The table lists only what some generation lacks."""
    return name not in table() or generation in table()[name].holders


def rocm_provides(view: HipView, name: str) -> Liveness:
    """ROCm 6 has them on request, and ROCm 7 unless they are declined."""
    switched_on = dict(zip(GENERATIONS, (view.defined(ENABLE), view.defined(DISABLE).opposite), strict=True))
    answers = set()
    for generation in view.rocm.generations:
        answers.add(min(switched_on[generation], Liveness.of(is_in_generation(name, generation))))
    if len(answers) > 1:
        return Liveness.MAYBE
    return answers.pop()


def _mask(view: HipView, call: Call) -> str:
    """The first argument, or the value of the macro that it is."""
    mask = "".join(call.arguments[:1])
    bodies = {macro.body or "" for macro, _ in view.definitions_of(mask)}
    if len(bodies) == 1:
        return bodies.pop()
    return mask


def has_narrow_mask(view: HipView, call: Call) -> bool:
    mask = _mask(view, call)
    if _NARROW_LITERAL.fullmatch(mask):
        return True
    if not mask.isidentifier():
        return False
    before = call.place.file.code[: call.place.offset]
    declarations = re.findall(rf"\b((?:\w+[ \t]+){{1,3}}){mask}\s*[=,);]", before)
    return bool(declarations and re.search(rf"\b{_NARROW_TYPE}\s+(const\s+)?$", declarations[-1]))


def has_wide_mask(view: HipView, call: Call) -> bool:
    return bool(_WIDE_LITERAL.fullmatch(_mask(view, call)))


def stand_in(view: HipView, name: str) -> Iterator[Cure]:
    shuffle = name.removesuffix("_sync")
    lines = _STAND_INS.get(name)
    if shuffle in SHUFFLES:
        lines = _SHUFFLE.format(name=name, shuffle=shuffle[1:])
    if lines is None:
        return
    included = {include.header for include in view.includes.values()}
    first = [edit for header in _OVERLOADING_HEADERS if header in included for edit in inclusion(view, header)]
    why = f"Give the HIP shim a stand-in for {name}.\n\n"
    why += "ROCm 6 lacks it, and ROCm 7 wants a mask of 64 bits. As in CUDA, a warp is 32 lanes, on any GPU."
    yield from shim_cure(view, f"stand-in-for-{name.strip('_')}", why, {"unmapped": (name,)}, lines, *first)
