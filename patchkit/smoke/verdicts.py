"""Runs one check at a time, and records how it ended."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from patchkit.events import Recorder
from patchkit.results import Check, Status
from patchkit.smoke.binaries import Failed, Skipped


@dataclass
class Outcome:
    detail: str = ""
    """A check that leaves this empty has shown nothing, and fails."""
    status: Status = Status.FAILED


@dataclass
class Verdicts:
    recorder: Recorder
    job: str
    checks: list[Check] = field(default_factory=list)

    @contextmanager
    def check(self, name: str, may_skip: bool = True) -> Iterator[Outcome]:
        outcome = Outcome()
        try:
            yield outcome
            outcome.status = Status.PASSED if outcome.detail else Status.FAILED
        except Failed as reason:
            outcome.detail = str(reason)
        except Skipped as reason:
            outcome.status = Status.SKIPPED if may_skip else Status.FAILED
            outcome.detail = str(reason) + ("" if may_skip else ", and --require-gpu was given")
        self.checks.append(Check(name, outcome.status, outcome.detail, self.job))
        self.recorder.add(self.checks[-1])


def within(found: float, bound: float, what: str) -> str:
    if not found <= bound:
        raise Failed(f"KL divergence {what} is {found:.3g}, above the bound of {bound:.3g}")
    return f"KL {what} {found:.2g} (bound {bound:.2g})"
