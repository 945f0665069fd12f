"""An `#error` that HIP reaches."""

from collections.abc import Iterator

from patchkit.faults.model import Fault, Problem, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.syntax.c.conditions import Liveness

KIND = "error-directive"


def find(view: HipView) -> Iterator[Problem]:
    for file in view.files.values():
        for directive, liveness in zip(file.directives, file.lives, strict=False):
            if directive.name == "error" and liveness == Liveness.LIVE:
                text = file.text[directive.start : directive.end].strip()
                place = Place(file, directive.start, liveness)
                yield from problems_at(
                    [place],
                    KIND,
                    "",
                    f"HIP reaches `{text}`",
                    "Look at the #if around it: it names what this build lacks.",
                )


FAULT = Fault(KIND, "An `#error` that HIP reaches", find=find)
