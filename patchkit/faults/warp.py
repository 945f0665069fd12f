"""CUDA's warp builtins: when ROCm has its own, and stand-ins that treat each 32 lanes of a wave as a warp."""

import re
from collections.abc import Iterator

from patchkit.faults.guards import other_branch
from patchkit.faults.model import Cure, Problem, places_of
from patchkit.faults.shim import DISABLE, ENABLE, inclusion, shim_cure
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import GENERATIONS, table
from patchkit.ggml.usage import Call, calls_of
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.expressions import Macros, evaluate

SHUFFLES = ("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor")
ARGUMENTS_WITHOUT_WIDTH = dict.fromkeys(SHUFFLES, 2) | {f"{name}_sync": 3 for name in SHUFFLES}
VOTES = ("__all_sync", "__any_sync", "__ballot_sync")
ACTIVE_MASK = "__activemask"
BUILTINS = (
    *(f"{name}_sync" for name in SHUFFLES),
    *VOTES,
    ACTIVE_MASK,
    "__syncwarp",
    "__match_any_sync",
    "__match_all_sync",
    *(f"__reduce_{operation}_sync" for operation in ("add", "min", "max", "and", "or", "xor")),
)
# These declare overloads of the builtins, which a macro of the same name would garble.
_OVERLOADING_HEADERS = ("hip/hip_fp16.h", "hip/hip_bf16.h", "hip/hip_cooperative_groups.h")
_NARROW_LITERAL = re.compile(r"[(~\s-]*(0[xX][0-9a-fA-F]{1,8}|\d{1,10})[uU]?[)\s]*|UINT(32)?_MAX")
_WIDE_LITERAL = re.compile(r"[(~\s-]*(0[xX][0-9a-fA-F]{9,16}\w*|\w+[lL][uU]?)[)\s]*|UINT64_MAX")
_NARROW_TYPE = r"(?:unsigned(?:\s+int)?|(?<!long )int|u?int32_t)"
_WIDE_TYPE = r"(?:long(?:\s+int)?|u?int64_t)"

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
    ACTIVE_MASK: f"#define __activemask() {_OWN_HALF.format('1')}",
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
    switches = (view.defined_for_rocm(ENABLE), view.defined_for_rocm(DISABLE).opposite)
    switched_on = dict(zip(GENERATIONS, switches, strict=True))
    answers = set()
    for generation in view.rocm.generations:
        answers.add(min(switched_on[generation], Liveness.of(is_in_generation(name, generation))))
    if len(answers) > 1:
        return Liveness.MAYBE
    return answers.pop()


def picks_its_half(view: HipView, name: str) -> bool:
    """Whether the tree's macro of this name gives each 32 lanes of a wave their own result."""
    return any("__lane_id" in (macro.body or "") for macro, _ in view.definitions_of(name))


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
    if mask == f"{ACTIVE_MASK}()":
        return picks_its_half(view, ACTIVE_MASK)
    return bool(re.search(rf"\b{_NARROW_TYPE}\s+(const\s+)?$", _declaration(call, mask)))


def _declaration(call: Call, variable: str) -> str:
    """The words before its name, where it was last declared."""
    if not variable.isidentifier():
        return ""
    before = call.place.file.code[: call.place.offset]
    return "".join(re.findall(rf"\b((?:\w+[ \t]+){{1,3}}){variable}\s*[=,);]", before)[-1:])


def has_wide_mask(view: HipView, call: Call) -> bool:
    return bool(_WIDE_LITERAL.fullmatch(_mask(view, call)))


def _spans_the_wave(view: HipView, name: str, call: Call) -> bool:
    """A mask with lanes above 31 asks for a whole wave, unless the call is a shuffle that gives its width."""
    is_shuffle_without_width = name.startswith("__shfl") and len(call.arguments) == ARGUMENTS_WITHOUT_WIDTH[name]
    if name not in VOTES and not is_shuffle_without_width:
        return False
    if has_wide_mask(view, call):
        lanes = evaluate(_mask(view, call), Macros())
        return lanes is None or not 0 <= lanes < 1 << 32
    return bool(re.search(rf"\b{_WIDE_TYPE}\s+(const\s+)?$", _declaration(call, _mask(view, call))))


def common_cures(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    """For a builtin that ROCm lacks, and for one of ROCm's that refuses the call's mask."""
    name = problems[0].finding.symbol
    yield from stand_in(view, name)
    yield from other_branch(view, name, places_of(problems), {"unmapped": (name,)})


def stand_in(view: HipView, name: str) -> Iterator[Cure]:
    """There is none where it would narrow a call that was written for waves of 64."""
    if any(_spans_the_wave(view, name, call) for call in calls_of(view, name)):
        return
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
