"""What the scan could not read: CMake files that do not show what HIP compiles, or a source of macros."""

from collections.abc import Iterator

from patchkit.faults.cmake_edits import line_of
from patchkit.faults.model import Fault, Problem
from patchkit.ggml.hipview import HipView
from patchkit.results import Finding, Severity

KIND = "unknown-sources"


def find(view: HipView) -> Iterator[Problem]:
    if not view.backend.sources:
        cause = "the tree's CMake files do not show what HIP compiles, so every .cu file is scanned"
        yield Problem(Finding(KIND, Severity.WARNING, "", 0, "", cause, "Check that it has a HIP back end."))
    for part in view.parts:
        for include in part.unread_headers.values():
            header = include.header or "a header that a macro names"
            yield _unread(include.place.file.path, include.place.line, f"{header} was not found")
        if origin := part.backend.unread_macros:
            yield _unread(
                origin.file, line_of(view, origin), "some of the HIP build's compiler flags could not be read"
            )


def _unread(file: str, line: int, what: str) -> Problem:
    cause = f"{what}, so findings that depend on it are warnings until a compiler confirms them"
    return Problem(Finding(KIND, Severity.NOTE, file, line, "", cause))


FAULT = Fault(
    KIND,
    "The CMake files do not show what HIP compiles, or a header is missing. A warning or a note",
    find=find,
    is_advice=True,
    is_of_ggml=True,
)
