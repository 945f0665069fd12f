"""A source that CUDA compiles and HIP does not."""

import posixpath
from collections.abc import Iterator

from patchkit.faults import cmake_edits
from patchkit.faults.lost_operations import lose_operation
from patchkit.faults.model import Condition, Cure, Fault, Problem, Proof, Round, Sign, places_of, while_reported
from patchkit.ggml.hipview import HipView
from patchkit.ggml.instances import Need, Needs
from patchkit.results import Finding, Severity
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.targets import Origin

KIND = "missing-instance"
_UNLISTED, _UNNEEDED = "unlisted", "unneeded"


def find(view: HipView) -> Iterator[Problem]:
    if not view.backend.sources:
        return
    needs = Needs(view)
    compiled = view.every_source | set(view.files)
    for path, origin in sorted(view.cuda.sources.items()):
        entry = path not in compiled and view.tree.get(path)
        if entry:
            yield _problem(view, path, origin, needs.of_source(path, entry.text))


def _problem(view: HipView, path: str, origin: Origin, need: Need) -> Problem:
    name = posixpath.basename(path)
    if need.liveness == Liveness.DEAD:
        cause = f"only CUDA compiles {name}, and nothing in the HIP build seems to call it"
        return Problem(Finding(KIND, Severity.NOTE, path, 1, name, cause), cause=_UNNEEDED, proof=Proof.NONE)
    callers = sorted(need.callers, key=lambda place: -place.liveness)
    is_sure = need.liveness == Liveness.LIVE and view.backend.is_complete and view.is_understood
    severity, outcome = (Severity.ERROR, "will fail") if is_sure else (Severity.WARNING, "may fail")
    call = "it may be needed"
    if callers:
        call = f"{callers[0].file.path}:{callers[0].line} still calls it"
    if path in view.backend.removed:
        group = name
        cause = f"the HIP build leaves {name} out on purpose, but {call}, so linking {outcome}"
        advice = (
            "Put that call under an #if for CUDA, and have supports_op refuse the case, so that it runs on the CPU."
        )
    else:
        group = _UNLISTED
        cause = f"CUDA compiles {name} and HIP does not, but {call}, so linking {outcome}"
        advice = f"Add it to HIP's sources. CUDA lists it in {origin.file}:{cmake_edits.line_of(view, origin)}."
    finding = Finding(KIND, severity, path, 1, name, cause, advice)
    return Problem(finding, tuple(callers), group, proof=Proof.SYMBOLS, names=need.names)


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    if problems[0].cause != _UNLISTED:
        name = problems[0].finding.symbol
        # The note about a source that is left out stays, so this cure stays as long as it does.
        yield from lose_operation(view, posixpath.splitext(name)[0], places_of(problems), while_reported(KIND, name))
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
    "A source that CUDA compiles and HIP does not. A note if nothing calls it",
    "The entry in HIP's list. If it is left out on purpose, its operation goes to the CPU",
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
    is_of_ggml=True,
)
