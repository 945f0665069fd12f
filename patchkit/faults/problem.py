"""A finding, with what `--fix` needs to cure it."""

from dataclasses import dataclass

from patchkit.ggml.hipview import Place
from patchkit.results import Finding
from patchkit.syntax.c.conditions import Liveness

ERROR, WARNING, NOTE = "error", "warning", "note"


@dataclass(frozen=True)
class Problem:
    finding: Finding
    places: tuple[Place, ...] = ()


def problems_at(
    places: list[Place], kind: str, symbol: str, cause: str, cure: str, is_sure: bool = True
) -> list[Problem]:
    """One problem for each file. It is an error only if it is sure, and in code that is surely compiled."""
    problems = []
    for path in sorted({place.file.path for place in places}):
        own = sorted(
            (place for place in places if place.file.path == path), key=lambda place: (-place.liveness, place.offset)
        )
        is_live = own[0].liveness == Liveness.LIVE
        others = [str(line) for line in sorted({place.line for place in own} - {own[0].line})]
        message = cause + ("" if is_live else ", in code that some ROCm versions, GPUs or options compile")
        message += f" (also on line {', '.join(others[:5])}{', ...' * (len(others) > 5)})" if others else ""
        severity = ERROR if is_live and is_sure else WARNING
        problems.append(Problem(Finding(kind, severity, path, own[0].line, symbol, message, cure), tuple(own)))
    return problems
