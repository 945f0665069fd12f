"""A device function that NVIDIA's compiler has and HIP's headers lack, such as __dp4a."""

import re
from collections.abc import Iterator

from patchkit.faults import warp
from patchkit.faults.guards import fast_path_guard, other_branch
from patchkit.faults.messages import UNKNOWN_NAME, CompileError
from patchkit.faults.model import Cure, Fault, Problem, Sign, places_of, problems_at
from patchkit.faults.shim import shim_cure
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import table
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import usage
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.definitions import enclosing_function

KIND = "unmapped-symbol"
_DP4A_WRAPPER = "ggml_cuda_dp4a"
# The tree's wrapper is for signed bytes, and CUDA has an overload for unsigned ones too.
_DP4A = """\
template <int (*signed_dp4a)(int, int, int)>
static __device__ __forceinline__ int ggml_hip_dp4a(int x, int y, int sum) {
    return signed_dp4a(x, y, sum);
}
template <int (*signed_dp4a)(int, int, int)>
static __device__ __forceinline__ unsigned int ggml_hip_dp4a(unsigned int x, unsigned int y, unsigned int sum) {
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) {
        sum += (x >> shift & 0xff) * (y >> shift & 0xff);
    }
    return sum;
}
#define __dp4a ggml_hip_dp4a<ggml_cuda_dp4a>"""
_BYTEWISE = """\
static __device__ __forceinline__ unsigned int ggml_hip_{bare}(unsigned int x, unsigned int y = 0) {{
    unsigned int result = 0;
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) {{
        const int a = ({byte}) (x >> shift);
        [[maybe_unused]] const int b = ({byte}) (y >> shift);
        result |= ((unsigned int) ({value}) & 0xff) << shift;
    }}
    return result;
}}
#define __{bare} ggml_hip_{bare}"""
# The type of each byte, and the value of the result's byte.
_BYTEWISE_VALUES = {
    "__vadd4": ("unsigned char", "a + b"),
    "__vsub4": ("unsigned char", "a - b"),
    "__vaddss4": ("signed char", "max(-128, min(127, a + b))"),
    "__vsubss4": ("signed char", "max(-128, min(127, a - b))"),
    "__vaddus4": ("unsigned char", "min(255, a + b)"),
    "__vsubus4": ("unsigned char", "max(0, a - b)"),
    "__vneg4": ("signed char", "-a"),
    "__vabs4": ("signed char", "a < 0 ? -a : a"),
    "__vmaxs4": ("signed char", "max(a, b)"),
    "__vmins4": ("signed char", "min(a, b)"),
    "__vmaxu4": ("unsigned char", "max(a, b)"),
    "__vminu4": ("unsigned char", "min(a, b)"),
    "__vcmpeq4": ("unsigned char", "a == b ? 0xff : 0"),
    "__vcmpne4": ("unsigned char", "a != b ? 0xff : 0"),
}
_STAND_INS = {
    "__trap": "#define __trap() __builtin_trap()",
    # These differ from a plain store or load only in their advice to the cache.
    **{name: f"#define {name}(address, ...) ((void) (*(address) = (__VA_ARGS__)))" for name in ("__stcs", "__stwb")},
    **{name: f"#define {name}(...) (*(__VA_ARGS__))" for name in ("__ldlu", "__ldcs", "__ldca")},
    # CUDA promises only a pause of at most twice the time, for a loop that polls.
    "__nanosleep": "#define __nanosleep(...) ((void) (__VA_ARGS__), __builtin_amdgcn_s_sleep(1))",
    # bf16 conversions round to the nearest without being asked.
    "__float2bfloat16_rn": "#define __float2bfloat16_rn __float2bfloat16",
    "__floats2bfloat162_rn": "#define __floats2bfloat162_rn(...) __float22bfloat162_rn(make_float2(__VA_ARGS__))",
}
_ONLY_FOR_HALVES = re.compile(rf"(?:{UNKNOWN_NAME}|no matching function for call to ')(__ldc[sa])'")


def is_intrinsic(name: str) -> bool:
    return name in table() and table()[name].hip_name == name and name not in warp.BUILTINS


def find(view: HipView) -> Iterator[Problem]:
    for name in sorted(word for word in view.words if word.startswith("__") and is_intrinsic(word)):
        found = usage(view, name)
        places = found.unprovided
        if not places:
            continue
        in_rocm = view.rocm.has_counterpart(name)
        if in_rocm:
            continue
        advice = f"Guard the use, or give {view.shim} a stand-in."
        if name == "__dp4a" and _can_use_dp4a_wrapper(view, places):
            advice = f"Call {_DP4A_WRAPPER}, the tree's own wrapper."
        cause = f"{name} is NVIDIA's intrinsic, and neither ROCm nor the HIP shim defines it"
        yield from problems_at(places, KIND, name, cause, advice, is_sure=in_rocm is False and not found.provided)


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    found = _ONLY_FOR_HALVES.search(error.text)
    if found is None:
        return None
    cause = f"ROCm has {found[1]} only for half precision"
    return problems_at([place], KIND, found[1], cause, f"Give {view.shim} a stand-in.")[0]


def _can_use_dp4a_wrapper(view: HipView, places: list[Place]) -> bool:
    for place in places:
        around = enclosing_function(place.file.text, place.offset)
        if around is not None and around.name == _DP4A_WRAPPER:
            return False  # it would call itself
    return usage(view, _DP4A_WRAPPER).provided == Liveness.LIVE


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name, places = problems[0].finding.symbol, places_of(problems)
    bare, need = name.strip("_"), {"unmapped": (name,)}
    lines = _STAND_INS.get(name)
    if name in _BYTEWISE_VALUES:
        byte, value = _BYTEWISE_VALUES[name]
        lines = _BYTEWISE.format(bare=bare, byte=byte, value=value)
    if name == "__dp4a" and _can_use_dp4a_wrapper(view, places):
        lines = _DP4A
    if lines:
        yield from shim_cure(view, f"stand-in-for-{bare}", f"Give the HIP shim a stand-in for {name}.", need, lines)
    yield from other_branch(view, name, places, need)
    yield from fast_path_guard(name, places, need)


FAULT = Fault(
    KIND,
    "An NVIDIA intrinsic, such as `__dp4a`",
    "The tree's own wrapper or a stand-in in the shim, or the other branch of its `#if`",
    find=find,
    signs=(
        Sign(
            UNKNOWN_NAME + r"(__\w+)'",
            "{} is NVIDIA's intrinsic, and this ROCm lacks it",
            "Guard its use, or give vendors/hip.h a stand-in.",
            accepts=is_intrinsic,
        ),
    ),
    explain=explain,
    cure=cure,
)
