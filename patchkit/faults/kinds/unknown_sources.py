"""CMake files that do not show what HIP compiles."""

from collections.abc import Iterator

from patchkit.faults.model import Fault, Problem
from patchkit.ggml.hipview import HipView
from patchkit.results import Finding, Severity

KIND = "unknown-sources"


def find(view: HipView) -> Iterator[Problem]:
    if not view.backend.sources:
        cause = "the tree's CMake files do not show what HIP compiles, so every .cu file is taken to be"
        yield Problem(Finding(KIND, Severity.WARNING, "", 0, "", cause, "Check that it has a HIP back end."))


FAULT = Fault(KIND, "The CMake files do not show what HIP compiles. A warning", find=find)
