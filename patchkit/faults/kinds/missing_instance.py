"""A source that CUDA compiles and HIP does not."""

import posixpath
import re
from collections.abc import Iterator

from patchkit.faults import cmake_edits
from patchkit.faults.guards import dispatch_guard
from patchkit.faults.model import Condition, Cure, Fault, Problem, Round, Sign, places_of, severity_if, while_reported
from patchkit.ggml.hipview import HipView
from patchkit.ggml.instances import Need, Needs
from patchkit.results import Finding
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.targets import Origin

KIND = "missing-instance"
_UNLISTED, _UNNEEDED = "unlisted", "unneeded"


def find(view: HipView) -> Iterator[Problem]:
    if not view.backend.sources:
        return
    needs = Needs(view)
    for path, origin in sorted(view.cuda.sources.items()):
        entry = view.tree.get(path)
        if entry is None or path in view.backend.sources or path in view.files:
            continue
        need = needs.of_source(path, entry.text)
        if path in view.backend.removed or _is_named_in_a_comment(view, path):
            yield _left_out(view, path, need)
        else:
            yield _unlisted(view, path, origin, need)


def _is_named_in_a_comment(view: HipView, path: str) -> bool:
    stem = posixpath.splitext(posixpath.basename(path))[0]
    text = cmake_edits.text_of(view, f"{view.layout.hip}/CMakeLists.txt")
    return bool(re.search(rf"#.*{re.escape(stem)}(?![\w-])", text))


def _left_out(view: HipView, path: str, need: Need) -> Problem:
    name = posixpath.basename(path)
    callers = [place for place in need.callers if place.liveness == Liveness.LIVE]
    is_called = bool(callers) and need.liveness == Liveness.LIVE
    cause = f"the HIP build leaves {name} out on purpose"
    advice = "Make sure that its dispatch is guarded too."
    if is_called:
        cause += f", but {callers[0].file.path}:{callers[0].line} still calls it, so linking will fail"
        advice = "Guard that dispatch."
    return Problem(Finding(KIND, severity_if(is_called), path, 1, name, cause, advice), tuple(callers))


def _unlisted(view: HipView, path: str, origin: Origin, need: Need) -> Problem:
    name = posixpath.basename(path)
    where = f"(CUDA lists it in {origin.file}:{cmake_edits.line_of(view, origin)})"
    if need.liveness == Liveness.DEAD:
        cause = f"only CUDA compiles {name}; HIP does not seem to need it {where}"
        finding = Finding(KIND, severity_if(False), path, 1, name, cause, "If it should, list it for HIP too.")
        return Problem(finding, cause=_UNNEEDED)
    is_sure = view.backend.is_complete and min(need.liveness, origin.liveness) == Liveness.LIVE
    outcome = "will fail" if is_sure else "may fail"
    cause = f"CUDA compiles {name} and HIP does not, so linking {outcome} {where}"
    finding = Finding(KIND, severity_if(is_sure), path, 1, name, cause, "Mirror the list in HIP's CMake code.")
    return Problem(finding, cause=_UNLISTED)


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    if problems[0].cause != _UNLISTED:
        name = problems[0].finding.symbol
        # The warning about a source that is left out stays, so this cure stays as long as it does.
        yield from dispatch_guard(view, posixpath.splitext(name)[0], places_of(problems), while_reported(KIND, name))
        return
    listing = cmake_edits.hip_listing(view)
    paths = tuple(problem.finding.file for problem in problems)
    if listing and (rewrites := tuple(cmake_edits.more_sources(view, listing, paths))):
        why = "Compile for HIP the sources that only CUDA's list has.\n\nWithout them the HIP library does not link."
        review = "it turns on kernels that were never built for HIP"
        yield Cure(
            "list-instances-for-hip", why, {"unlisted": paths}, rewrites=rewrites, review=review, round=Round.FILES
        )


def is_unlisted(view: HipView, path: str) -> Liveness:
    if not (view.backend.is_complete and view.cuda.is_complete):
        return Liveness.MAYBE
    return Liveness.of(path in view.cuda.sources and path not in view.backend.sources)


FAULT = Fault(
    KIND,
    "A source that CUDA compiles and HIP does not. A warning if nothing calls it",
    "The entry in HIP's list; a guard on the dispatch, if it is left out on purpose",
    find=find,
    signs=(
        Sign(
            r"undefined (?:reference to|symbol:) .?(?:void )?(ggml_cuda_\w+|mul_mat_\w+|launch_\w+)<",
            "an instance of {} is used, but HIP does not compile it",
            "Mirror CUDA's list in ggml-hip/CMakeLists.txt. If it was left out on purpose, guard its dispatch too.",
        ),
    ),
    cure=cure,
    condition=Condition("unlisted", is_unlisted),
)
