"""Shows a command's progress and its outcome."""

import json
import os
import sys
from enum import IntEnum
from pathlib import Path
from typing import TextIO

import click

from patchkit.cli.output import github
from patchkit.cli.output.progress import Progress
from patchkit.cli.output.rows import (
    check_row,
    duration,
    finding_rows,
    is_alike,
    joined,
    patch_rows,
    shared_row,
    styled,
    type_rows,
)
from patchkit.errors import PatchkitError
from patchkit.events import Level, Listener
from patchkit.results import Check, CheckKind, Finding, PatchResult, Report, Severity, Status
from patchkit.support.wording import printable

# A stage that is quicker than this is not worth a line of its own.
_NOTABLE_SECONDS = 5


class Verbosity(IntEnum):
    QUIET = 0
    NORMAL = 1
    VERBOSE = 2


class Console(Listener):
    def __init__(self, as_json: bool = False) -> None:
        self.start("patchkit", as_json, Verbosity.NORMAL)
        self.junit: str | None = None
        self.summary: str | None = None
        self.shows_every_hunk = False
        self._progress = Progress(self)
        self._held_types: list[Check] = []
        self._held_alike: list[Check] = []
        self._seen = Report()

    def start(self, command: str, as_json: bool, verbosity: Verbosity) -> None:
        self.command = command
        self.as_json = as_json
        self.verbosity = verbosity

    @property
    def stream(self) -> TextIO:
        return sys.stderr if self.as_json else sys.stdout

    def write(self, text: str, level: Verbosity = Verbosity.NORMAL) -> None:
        """What even -q shows goes to standard error."""
        if self.verbosity >= level:
            self._emit(github.defused(joined(text)), to_stderr=level == Verbosity.QUIET)

    def _emit(self, text: str, to_stderr: bool = False) -> None:
        stream = sys.stderr if to_stderr else self.stream
        self._progress.pause()
        try:
            click.echo(text, stream, color=False if "NO_COLOR" in os.environ else None)
        except BrokenPipeError:
            # `patchkit ... | head` must not stop a write halfway.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    @property
    def _folds_stages(self) -> bool:
        return github.is_active() and self.verbosity > Verbosity.QUIET

    def stage(self, name: str) -> None:
        if self._folds_stages:
            self._emit(f"::group::{name}")
        else:
            self.write(styled(name, bold=True))

    def stage_done(self, name: str, seconds: float) -> None:
        self._progress.finish()
        self._write_alike()
        for row in type_rows(self._held_types):
            self.write(row)
        self._held_types = []
        if seconds >= _NOTABLE_SECONDS:
            self.write(f"  took {duration(seconds)}")
        if self._folds_stages:
            self._emit("::endgroup::")

    def section(self, title: str) -> None:
        self.write(joined("\n", styled(f"== {title}", bold=True)))

    def message(self, level: str, text: str) -> None:
        indented = text.replace("\n", "\n  ")
        match level:
            case Level.WARNING:
                self.write(joined(styled("warning:", "yellow"), " ", text), Verbosity.QUIET)
            case Level.NOTICE:
                self.write(f"  note: {indented}")
            case Level.OUTPUT:
                self.write(f"  {indented}", Verbosity.VERBOSE)
            case _:
                self.write(f"  {indented}")

    def progress(self, done: int, total: int, text: str) -> None:
        if self.verbosity == Verbosity.NORMAL:
            self._progress.update(done, total, printable(text))

    def time_left(self, seconds: float) -> None:
        self._progress.expect(seconds)

    def result(self, item: PatchResult | Finding | Check) -> None:
        is_verbose = self.verbosity == Verbosity.VERBOSE
        if not (self._held_alike and isinstance(item, Check) and is_alike(item, self._held_alike[0])):
            self._write_alike()
        if isinstance(item, PatchResult):
            self._seen.patches.append(item)
            self._show(patch_rows(item, every_hunk=is_verbose or self.shows_every_hunk), item.state.failed)
        elif isinstance(item, Finding):
            self._seen.findings.append(item)
            self._show(finding_rows(item), item.severity != Severity.NOTE)
        else:
            self._seen.checks.append(item)
            if item.kind == CheckKind.LIBRARY_TYPE and item.status != Status.FAILED and not is_verbose:
                self._held_types.append(item)
            elif is_alike(item, item) and not is_verbose:
                self._held_alike.append(item)
            else:
                self._show(check_row(item, is_verbose), item.status == Status.FAILED)

    def _write_alike(self) -> None:
        if self._held_alike:
            self.write(shared_row(self._held_alike))
        self._held_alike = []

    def _show(self, text: str, is_vital: bool) -> None:
        if is_vital and self.verbosity == Verbosity.QUIET:
            self.write(text, Verbosity.QUIET)
        else:
            self.write(text)

    def finish(self, report: Report | None) -> None:
        """Each file is tried once: after one that cannot be written, this is called again for the rest."""
        if report is None:
            return
        if self.junit:
            from patchkit.cli.output.junit import write_junit

            path, self.junit = self.junit, None
            write_junit(report, path)
        if self.summary:
            from patchkit.cli.output.markdown import to_markdown

            path, self.summary = self.summary, None
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(to_markdown(f"patchkit {self.command}", report), "utf-8", "backslashreplace")
        if github.is_active():
            for annotation in github.annotations(report):
                self._emit(printable(annotation))
            github.add_step_summary(self.command, report)
        if self.as_json:
            click.echo(json.dumps(report.to_json(), indent=2))

    def fail(self, error: PatchkitError) -> None:
        self._progress.finish()
        self._write_alike()
        # An error from outside the library, such as Ctrl-C, comes with no report.
        report = error.report if error.report.error else self._seen
        report.ok = False
        report.error = error.message
        lines = [error.message]
        if error.cure:
            lines.append(f"cure: {error.cure}")
        lines += [f"  {line}" for line in error.detail.splitlines()]
        if error.hint:
            lines.append(error.hint)
        self._write_error("\n".join(lines))
        try:
            self.finish(report)
        except OSError as problem:
            self._write_error(str(problem))
            self.finish(report)

    def _write_error(self, text: str) -> None:
        self.write(joined(styled("error:", "red", bold=True), " ", text), Verbosity.QUIET)
