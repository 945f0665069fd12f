"""Code for an old CUDA, which HIP compiles because an undefined CUDART_VERSION counts as 0."""

import re
from collections.abc import Iterator

from patchkit.faults.guards import nvidia_branch, other_branch
from patchkit.faults.messages import CompileError
from patchkit.faults.model import Cure, Fault, Problem, places_of, problems_at, while_reported
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import occurrence

KIND = "old-cuda-branch"
_ADVICE = "Widen the test, so that HIP takes the newer branch."
# Members that CUDA has dropped, and that HIP lacks as well.
_DROPPED_MEMBERS = {"memoryType": "cudaPointerAttributes"}


def _tested_version(place: Place) -> str | None:
    branch = nvidia_branch(place)
    found = branch and re.search(r"CUDA(RT)?_VERSION|__CUDACC_VER_\w+", branch.chain[0].argument)
    if not found:
        return None
    return found[0]


def _problems(version: str, places: list[Place]) -> list[Problem]:
    cause = f"HIP does not define {version}, so it compiles this branch for an old CUDA"
    return problems_at(places, KIND, version, cause, _ADVICE)


def find(view: HipView) -> Iterator[Problem]:
    for member, owner in _DROPPED_MEMBERS.items():
        for place in view.mentions(member):
            version = _tested_version(place)
            if version and owner in place.file.words and occurrence(place, member).previous in (".", "->"):
                yield from _problems(version, [place])


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    version = _tested_version(place)
    if version is None:
        return None
    return _problems(version, [place])[0]


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    return other_branch(view, "code for an old CUDA", places_of(problems), while_reported(KIND))


FAULT = Fault(
    KIND,
    "A test of `CUDART_VERSION` that sends HIP to code for an old CUDA",
    "The test, widened to HIP",
    find=find,
    explain=explain,
    cure=cure,
)
