"""A name whose header CUDA's own headers happen to include, and ROCm's do not."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from patchkit.faults.messages import UNKNOWN_NAME, CompileError
from patchkit.faults.model import Cure, Fault, Problem, problems_at
from patchkit.faults.shim import inclusion
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place

KIND = "missing-include"
_NAMES_BY_HEADER = {
    "cstring": r"mem(cpy|cmp|set|move|chr)|str(n?cmp|n?cpy|n?cat|len|r?chr|str|error)",
    "cassert": r"assert",
    "climits": r"U?(CHAR|SHRT|INT|LONG|LLONG)_M(AX|IN)|CHAR_BIT",
    "cfloat": r"(FLT|DBL)_(MAX|MIN|EPSILON)",
    "cstdio": r"(f|sn)?printf|fflush|stderr|stdout",
    "hip/hip_bf16.h": r"__\w*bfloat16\w*",
}
# HIP declares memcpy and a few others for the device, so on the host they exist, but do not match.
_WORDING = re.compile(rf"(?:{UNKNOWN_NAME}|no matching function for call to '|no member named ')(\w+)'")
_NO_DECLARATION = re.compile(r"undeclared|in namespace 'std'|call to __device__ function from __host__")


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    found = _WORDING.search(error.text)
    if found is None or not _NO_DECLARATION.search(error.output):
        return None
    for header, names in _NAMES_BY_HEADER.items():
        if re.fullmatch(names, found[1]):
            cause = f"<{header}> is not included; CUDA's headers include it, and ROCm's do not"
            return problems_at([place], KIND, header, cause, f"Include it in {view.shim}.")[0]
    return None


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    header = problems[0].finding.symbol
    edits = inclusion(view, header)
    if edits:
        why = f"Include <{header}> in the HIP shim.\n\nThe code counts on it, as CUDA's headers include it."
        yield Cure(f"include-{PurePosixPath(header).stem}", why, edits=tuple(edits))


FAULT = Fault(
    KIND,
    "A header, such as `<cstring>`, that only CUDA's headers include",
    "The include, in the shim",
    explain=explain,
    cure=cure,
)
