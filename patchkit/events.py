"""How the library tells of its progress without printing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum

from patchkit.errors import PatchkitError, StorageError, UsageError, redact
from patchkit.results import Check, Finding, PatchResult, Report, place


class Level(StrEnum):
    OUTPUT = "output"
    INFO = "info"
    NOTICE = "notice"
    WARNING = "warning"


class Listener:
    """Override what you want to hear about; the rest is ignored."""

    def stage(self, name: str) -> None:
        """A stage begins."""

    def stage_done(self, name: str, seconds: float) -> None:
        """A stage has ended, well or not."""

    def section(self, title: str) -> None:
        """A matrix job, or the table of all jobs, begins."""

    def message(self, level: str, text: str) -> None:
        """`level` is output (a line from a tool), info, notice or warning."""

    def progress(self, done: int, total: int, text: str) -> None:
        """A long step has advanced."""

    def time_left(self, seconds: float) -> None:
        """Comes before `progress`, with a better estimate, for a step whose parts differ in cost."""

    def result(self, item: PatchResult | Finding | Check) -> None:
        """A patch, a finding or a check has its verdict."""


class OnlyProgress(Listener):
    """For work whose results are reported by someone else."""

    def __init__(self, outer: Listener) -> None:
        self.outer = outer

    def progress(self, done: int, total: int, text: str) -> None:
        self.outer.progress(done, total, text)


class Recorder:
    """Fills one command's report, and passes each entry on to the listener."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.listener = listener or Listener()
        self.report = Report()
        self._job = ""

    def output(self, line: str) -> None:
        self.listener.message(Level.OUTPUT, redact(line))

    def info(self, text: str) -> None:
        self.listener.message(Level.INFO, redact(text))

    def notice(self, text: str) -> None:
        self._keep(Level.NOTICE, redact(text), self.report.notices)

    def warning(self, text: str) -> None:
        self._keep(Level.WARNING, redact(text), self.report.warnings)

    def _keep(self, level: Level, text: str, kept: list[str]) -> None:
        if text not in kept:
            kept.append(text)
            self.listener.message(level, text)

    def begin_job(self, job: str, title: str) -> None:
        """Patches and findings from here on belong to `job`."""
        self._job = job
        self.listener.section(title)

    def forget_job_patches(self) -> None:
        """They are about to be judged again."""
        self.report.patches = [patch for patch in self.report.patches if patch.job != self._job]

    def forget_job_findings(self) -> None:
        self.report.findings = [finding for finding in self.report.findings if finding.job != self._job]

    def add(self, item: PatchResult | Finding | Check, quietly: bool = False) -> None:
        """`quietly` keeps a finding in the report, and shows it only among the tools' output."""
        if quietly and isinstance(item, Finding):
            self.report.findings.append(replace(item, job=self._job))
            self.output(": ".join(filter(None, [place(item.file, item.line), item.severity, item.message])))
            return
        if isinstance(item, PatchResult):
            self.report.patches.append(replace(item, job=self._job))
        elif isinstance(item, Finding):
            self.report.findings.append(replace(item, job=self._job))
        else:
            self.report.checks.append(item)
        self.listener.result(item)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        self.listener.stage(name)
        try:
            yield
        finally:
            seconds = time.monotonic() - started
            self.report.seconds[name] = round(self.report.seconds.get(name, 0) + seconds, 2)
            self.listener.stage_done(name, seconds)


@contextmanager
def recording(listener: Listener | None) -> Iterator[Recorder]:
    """The library's error boundary: a failure leaves with the report so far attached."""
    recorder = Recorder(listener)
    try:
        try:
            yield recorder
        except OSError as error:
            raise StorageError.of(error) from error
        except UnicodeEncodeError as error:
            raise UsageError.of_locale(error) from error
    except PatchkitError as error:
        recorder.report.ok = False
        recorder.report.error = error.message
        error.report = recorder.report
        raise
