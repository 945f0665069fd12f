"""Edits that add to a vendor's shim. They leave what CUDA compiles as it was."""

import re
from collections.abc import Iterator, Mapping

from patchkit.faults.model import Anchored, Cure, Rewrite
from patchkit.ggml.hipview import HipView
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.masking import code_only
from patchkit.syntax.c.tokens import line_end
from patchkit.syntax.splice import lines_after

ENABLE, DISABLE = "HIP_ENABLE_WARP_SYNC_BUILTINS", "HIP_DISABLE_WARP_SYNC_BUILTINS"
"""The switches for ROCm's own warp builtins: the first is ROCm 6's, and the second ROCm 7's."""
FROM_ROCM_7 = "HIP_VERSION >= 60500000"
"""The condition for ROCm 7's interface, which came with its preview, HIP 6.5."""


def by_rocm(new: str, old: str) -> str:
    return f"#if {FROM_ROCM_7}\n{new}\n#else\n{old}\n#endif"


def anchors_in(code: str) -> list[str]:
    """The CUDA names that a shim defines exactly once, the most lasting first."""
    names = re.findall(r"#\s*define\s+(cu\w+)", code)
    return sorted((name for name in names if names.count(name) == 1), key=lambda name: (name != "cudaSuccess", name))


def addition(view: HipView, lines: str) -> Anchored | None:
    """An edit that puts `lines` among the shim's aliases, and so after ROCm's headers."""
    for name in anchors_in(view.files[view.shim].code):
        for _, place in view.definitions_of(name):
            if place.file.path == view.shim and place.liveness == Liveness.LIVE:
                return Anchored(view.shim, f"#define {name}", "insert_before", lines)
    return None


def inclusion(view: HipView, header: str) -> list[Anchored]:
    """An edit that includes a header before any macro of the shim; none if it does already."""
    included = [
        include.header
        for include in view.includes.values()
        if include.place.file.path == view.shim and include.place.liveness == Liveness.LIVE
    ]
    if header in included or "hip/hip_runtime.h" not in included:
        return []
    lines = f"#include <{header}>"
    if header.startswith("hip/") and view.defined(ENABLE) and not view.defined_for_rocm(ENABLE):
        lines = f"#undef {ENABLE} // it came too late for the builtins, and this header would use them\n{lines}"
    return [Anchored(view.shim, "#include <hip/hip_runtime.h>", "insert_after", lines)]


def shim_cure(
    view: HipView,
    name: str,
    description: str,
    needed_while: Mapping[str, tuple[str, ...]],
    lines: str,
    *others: Anchored,
) -> Iterator[Cure]:
    """A cure that adds `lines` to the shim; `others` are further edits."""
    edit = addition(view, lines)
    if edit:
        yield Cure(name, description, needed_while, (*others, edit))
    elif rewrites := after_includes(view, lines):  # a shim with no alias to hold on to gets a diff
        yield Cure(name, description, needed_while, rewrites=tuple(rewrites))


def after_includes(view: HipView, lines: str) -> list[Rewrite]:
    """Puts `lines` after the last of ROCm's headers that the shim always includes."""
    file = view.files[view.shim]
    ends = [
        line_end(file.text, include.place.offset)
        for include in view.includes.values()
        if include.place.file is file and include.header.startswith("hip") and include.place.liveness == Liveness.LIVE
    ]
    if not ends:
        return []
    return [Rewrite(view.shim, lines_after(file.text, max(ends) - 1, f"{lines}\n"))]


def musa_alias(view: HipView, name: str, musa_name: str) -> list[Anchored]:
    """The same alias for MUSA, if the tree has that shim and it lacks the name."""
    path = view.layout.path("ggml-cuda/vendors/musa.h")
    entry = view.tree.get(path)
    if entry is None:
        return []
    code = code_only(entry.text)
    anchors = anchors_in(code)
    if not anchors or re.search(rf"\b{name}\b", code):
        return []
    return [Anchored(path, f"#define {anchors[0]}", "insert_before", f"#define {name} {musa_name}")]
