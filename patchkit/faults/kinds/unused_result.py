"""A HIP call whose result is dropped, under -Werror. HIP marks its error type `nodiscard`, and CUDA does not."""

import re
from collections.abc import Iterator

from patchkit.faults.messages import CompileError
from patchkit.faults.model import Cure, Fault, Problem, Rewrite, Sign, places_of, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.syntax.splice import Splice

KIND = "unused-result"
_WORDING = r"error: ignoring return value of .*'?(?:nodiscard|warn_unused_result)"
_CAUSE, _ADVICE = "the result of a call is dropped, and warnings are errors", "Check it, or put (void) before the call."


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    if not re.search(_WORDING, error.output):
        return None
    return problems_at([place], KIND, "", _CAUSE, _ADVICE)[0]


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    rewrites = set()
    for place in places_of(problems):
        # A macro that holds several statements cannot be cast.
        name = re.split(r"\W", place.file.code[place.offset :], maxsplit=1)[0]
        if not any(";" in (macro.body or "") for macro, _ in view.definitions_of(name)):
            rewrites.add(Rewrite(place.file.path, Splice(place.offset, place.offset, "(void) ")))
    if rewrites:
        why = "Cast the unused results of these calls to void.\n\nHIP marks them nodiscard, and warnings are errors."
        yield Cure("discard-results", why, rewrites=tuple(sorted(rewrites)))


FAULT = Fault(
    KIND,
    "A `nodiscard` result that is dropped, under `-Werror`",
    "`(void)`",
    signs=(Sign(_WORDING, _CAUSE, _ADVICE),),
    explain=explain,
    cure=cure,
)
