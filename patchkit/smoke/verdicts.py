"""Runs one check at a time, and records how it ended."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from patchkit.events import Recorder
from patchkit.results import Check, CheckKind, Status
from patchkit.smoke.aborts import Abort
from patchkit.smoke.latent import Latent, abort_key


class Failed(Exception):
    """A check has failed, for the reason given."""

    abort: Abort | None = None
    """Where ggml ended the tool, if it did."""

    @property
    def place(self) -> Hashable:
        """The same for failures that come from one line, or one operation. None where it is not known."""
        return abort_key(self.abort) if self.abort else None


class Disagreement(Failed):
    """A run has ended well, with a wrong result."""

    operation = ""
    """The first of the model's that differs, where that is known."""
    source_type = ""

    @property
    def place(self) -> Hashable:
        return (self.operation, self.source_type) if self.operation else None


class CrashWithoutGpu(Failed):
    """A tool has crashed after it looked for a GPU and found none."""


class Skipped(Exception):
    """A check cannot be made, for the reason given."""


@dataclass
class Outcome:
    detail: str = ""
    """A check that leaves this empty has shown nothing, and fails."""
    status: Status = Status.FAILED
    is_remembered: bool = False

    @property
    def passed(self) -> bool:
        return self.status == Status.PASSED


@dataclass
class Verdicts:
    recorder: Recorder
    job: str
    latent: Latent = field(default_factory=Latent)
    checks: list[Check] = field(default_factory=list)
    _first_to_fail: dict[Hashable, str] = field(default_factory=dict)

    @contextmanager
    def check(self, kind: CheckKind, name: str, simulated: str = "") -> Iterator[Outcome]:
        """The block ends the check by setting its detail, or by raising Failed or Skipped."""
        outcome = Outcome()
        place = None
        try:
            yield outcome
            if outcome.detail:
                outcome.status = Status.PASSED
        except Failed as reason:
            outcome.detail, place = str(reason), reason.place
        except Skipped as reason:
            outcome.status = Status.SKIPPED
            outcome.detail = str(reason)
        same_as = self._first_to_fail.get(place, "")
        self.add(kind, name, outcome.status, outcome.detail, simulated, outcome.is_remembered, same_as)
        if place and not same_as:
            self._first_to_fail[place] = self.checks[-1].name

    def add(
        self,
        kind: CheckKind,
        name: str,
        status: Status,
        detail: str,
        simulated: str = "",
        is_remembered: bool = False,
        same_as: str = "",
    ) -> None:
        if simulated:
            name = f"{name} (simulated {simulated})"
        check = Check(name, status, detail, self.job, kind, simulated, is_remembered, same_as)
        self.checks.append(check)
        self.recorder.add(check)

    def having(self, status: Status) -> list[Check]:
        return [check for check in self.checks if check.status == status]
