"""Infinity used under -ffast-math and -Werror. ggml masks attention with it, so the flag is what has to go."""

import re
from collections.abc import Iterator

from patchkit.faults.cmake_edits import text_of
from patchkit.faults.model import Cure, Fault, Problem, Rewrite, Sign
from patchkit.ggml.hipview import HipView
from patchkit.syntax.splice import Splice

_FLAG = re.compile(r" ?(-ffast-math|-ffinite-math-only)\b")


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    files = {origin.file for flag, origin in view.backend.flags.items() if _FLAG.fullmatch(flag)}
    shared = {origin.file for flag, origin in view.cuda.flags.items() if _FLAG.fullmatch(flag)}
    rewrites = []
    for path in sorted(files - shared):
        rewrites += [Rewrite(path, Splice(*found.span(), "")) for found in _FLAG.finditer(text_of(view, path))]
    if rewrites:
        why = "Build HIP code without fast math.\n\nUnder that flag, infinity is undefined, and the code uses it."
        yield Cure("drop-fast-math", why, rewrites=tuple(rewrites))


FAULT = Fault(
    "fast-math",
    "Infinity or NaN under `-ffast-math` and `-Werror`",
    "HIP's CMake code without that flag",
    signs=(
        Sign(
            r"error: use of (?:infinity|NaN) .*-Wnan-infinity-disabled",
            "infinity or NaN is used, and fast math leaves them undefined",
            "Drop -ffast-math from HIP's flags.",
        ),
    ),
    cure=cure,
)
