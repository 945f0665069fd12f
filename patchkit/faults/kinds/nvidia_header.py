"""An include of one of NVIDIA's headers, or of the tree's own shim for NVIDIA."""

import posixpath
from collections.abc import Iterator

from patchkit.faults.model import Condition, Cure, Fault, Problem, Rewrite, Round, Sign, places_of, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.names import is_nvidia_header
from patchkit.ggml.seen import Include, Place
from patchkit.ggml.usage import strongest
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.tokens import line_end, line_start
from patchkit.syntax.splice import Splice

KIND = "nvidia-header"
_NVIDIA_SHIM = "vendors/cuda.h"
_IN_COMMON_HEADER = ("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cublas_v2.h", _NVIDIA_SHIM)
_COUNTERPARTS = {
    "cuda_fp16.h": "hip/hip_fp16.h",
    "cuda_bf16.h": "hip/hip_bf16.h",
    "cuda_fp8.h": "hip/hip_fp8.h",
    "cooperative_groups.h": "hip/hip_cooperative_groups.h",
}
# These are often included and not used. Leaving them out hides nothing, as a use then fails to compile.
_DISPENSABLE = ("mma.h", "cub/cub.cuh", "cooperative_groups/reduce.h")


def _header(include: Include) -> str:
    if include.path and include.path.endswith(_NVIDIA_SHIM):
        return _NVIDIA_SHIM
    return include.header


def _is_foreign(view: HipView, include: Include) -> bool:
    if include.place.file.path.endswith(_NVIDIA_SHIM):
        return False  # the fault lies with the file that includes that one
    if include.path:
        return _header(include) == _NVIDIA_SHIM
    if not is_nvidia_header(include.header):
        return False
    return all("/vendors/" in path for path in view.namesakes(include.header))


def find(view: HipView) -> Iterator[Problem]:
    for include in view.includes.values():
        if _is_foreign(view, include):
            header = _header(include)
            advice = "Put the include, and the code that needs it, under an #if for CUDA."
            if header in _IN_COMMON_HEADER:
                advice = "Include common.cuh instead."
            elif header in _COUNTERPARTS:
                advice = f"On HIP, include {_COUNTERPARTS[header]}."
            cause = f"{header} is for NVIDIA's toolkit, which ROCm lacks"
            yield from problems_at([include.place], KIND, header, cause, advice)


def _for_hip(view: HipView, header: str, place: Place) -> list[str]:
    """The includes that take the header's place."""
    lines = []
    if header in _COUNTERPARTS:
        lines.append(f"#include <{_COUNTERPARTS[header]}>\n")
    common = view.layout.common_header
    has_common = any(
        include.path == common and include.place.file is place.file and include.place.offset < place.offset
        for include in view.includes.values()
    )
    if not has_common and place.file.path != common and header not in _DISPENSABLE:
        lines.insert(0, f'#include "{posixpath.relpath(common, posixpath.dirname(place.file.path))}"\n')
    return lines


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    header = problems[0].finding.symbol
    if header not in (*_IN_COMMON_HEADER, *_COUNTERPARTS, *_DISPENSABLE):
        return
    rewrites = []
    for place in places_of(problems):
        text = place.file.text
        start, end = line_start(text, place.offset), line_end(text, place.offset)
        original = text[start:end].rstrip("\r\n") + "\n"
        instead = "".join(_for_hip(view, header, place))
        guarded = f"#if !defined({view.hip_macro})\n{original}#endif\n"
        if instead:
            guarded = f"#if defined({view.hip_macro})\n{instead}#else\n{original}#endif\n"
        rewrites.append(Rewrite(place.file.path, Splice(start, end, guarded)))
    name = posixpath.splitext(header)[0].replace("/", "-")
    why = f"Keep {header} out of HIP builds.\n\nIt is for NVIDIA's toolkit."
    yield Cure(
        f"include-{name}-only-for-cuda", why, {"included": (header,)}, rewrites=tuple(rewrites), round=Round.FILES
    )


def is_included(view: HipView, header: str) -> Liveness:
    outside = [include for include in view.includes.values() if not include.path or _is_foreign(view, include)]
    return strongest(include.place for include in outside if _header(include) == header)


FAULT = Fault(
    KIND,
    "An include of an NVIDIA header, or of `vendors/cuda.h`",
    "On HIP, `common.cuh` or ROCm's header in its place",
    find=find,
    signs=(
        Sign(
            r"'([\w/.]+)' file not found",
            "{} is NVIDIA's header",
            "Include common.cuh instead. If common.cuh itself includes it, "
            "its #if tests a HIP macro that this build does not define.",
            accepts=is_nvidia_header,
        ),
    ),
    cure=cure,
    condition=Condition("included", is_included),
)
