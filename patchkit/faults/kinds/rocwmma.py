"""rocWMMA switched on where it is missing, or cannot serve."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from patchkit.faults.model import Fault, Problem, Sign, problems_at
from patchkit.ggml.hipview import HipView

KIND = "rocwmma"
_ADVICE = "Build with -D GGML_HIP_ROCWMMA_FATTN=OFF."
_WITHOUT_MATRIX_CORES = re.compile(r"gfx(8\w+|90[0-79c]|10\w\w)\b")


def find(view: HipView) -> Iterator[Problem]:
    """A warning, as the targets that rocWMMA refuses differ from release to release."""
    for include in view.includes.values():
        if not include.header.startswith("rocwmma/rocwmma.h"):
            continue
        file = include.place.file
        stretch = bisect_right(file.ends, include.place.offset)
        sides = {side for lives, sides in file.readings.items() if lives[stretch] for side in sides}
        refused = sorted(filter(_WITHOUT_MATRIX_CORES.match, sides))
        if refused:
            cause = f"rocWMMA is included for {', '.join(refused)}, which has no matrix cores"
            yield from problems_at([include.place], KIND, "", cause, _ADVICE, is_sure=False)


FAULT = Fault(
    KIND,
    "rocWMMA is missing, or does not suit a target or this ROCm",
    find=find,
    signs=(
        Sign(
            r"rocwmma(?:.*\n){0,6}?.*Unsupported architecture|'rocwmma/[\w.-]+' file not found",
            "rocWMMA is missing, or does not support one of the targets",
            _ADVICE,
        ),
        Sign(r"/rocwmma/\S+: error: |error: .*\brocwmma::", "this release of rocWMMA does not suit the tree", _ADVICE),
    ),
    is_advice=True,
)
