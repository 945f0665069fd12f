"""Shows a command's progress and its outcome."""

import json
import os
import re
import sys
from pathlib import Path
from typing import TextIO

import click

from patchkit.cli.output import github
from patchkit.cli.output.progress import Progress
from patchkit.cli.output.rows import check_row, duration, finding_rows, patch_rows
from patchkit.errors import PatchkitError
from patchkit.events import Listener
from patchkit.results import Check, Finding, PatchResult, Report, Status

# Text from a fork must not steer the terminal. Our own colours pass.
_CONTROL = re.compile(r"\x1b(?!\[\d+m)|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f]")


class Console(Listener):
    def __init__(self, as_json: bool = False) -> None:
        self.start("patchkit", as_json, 1)
        self.junit: str | None = None
        self.summary: str | None = None
        self._progress = Progress(self)
        self._folded_types: list[Check] = []
        self._seen = Report()

    def start(self, command: str, as_json: bool, verbosity: int) -> None:
        self.command, self.as_json, self.verbosity = command, as_json, verbosity

    @property
    def stream(self) -> TextIO:
        return sys.stderr if self.as_json else sys.stdout

    def write(self, text: str, level: int = 1, to_stderr: bool = False) -> None:
        if self.verbosity >= level:
            self._emit(github.defused(_CONTROL.sub("?", text)), to_stderr or level == 0)

    def _emit(self, text: str, to_stderr: bool = False) -> None:
        self._progress.pause()
        try:
            click.echo(
                text,
                sys.stderr if to_stderr else self.stream,
                color=False if "NO_COLOR" in os.environ else None,
            )
        except BrokenPipeError:
            # `patchkit ... | head` must not stop a write halfway.
            os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if to_stderr else self.stream).fileno())

    def stage(self, name: str) -> None:
        if github.is_active() and self.verbosity:
            self._emit(f"::group::{name}")
        else:
            self.write(click.style(name, bold=True))

    def stage_done(self, name: str, seconds: float) -> None:
        self._progress.finish()
        self._flush_types()
        if seconds >= 5:
            self.write(f"  took {duration(seconds)}")
        if github.is_active() and self.verbosity:
            self._emit("::endgroup::")

    def section(self, title: str) -> None:
        self.write("\n" + click.style(f"== {title}", bold=True))

    def message(self, level: str, text: str) -> None:
        if level == "warning":
            self.write(f"{click.style('warning:', fg='yellow')} {text}", level=0)
        else:
            text = text.replace("\n", "\n  ")
            self.write(f"  note: {text}" if level == "notice" else f"  {text}", level=2 if level == "output" else 1)

    def progress(self, done: int, total: int, text: str) -> None:
        if self.verbosity == 1:
            self._progress.update(done, total, text)

    def result(self, item: PatchResult | Finding | Check) -> None:
        if isinstance(item, PatchResult):
            self._seen.patches.append(item)
            self._show(patch_rows(item, every_hunk=self.verbosity > 1 or self.command == "check"), item.state.failed)
        elif isinstance(item, Finding):
            self._seen.findings.append(item)
            self._show(finding_rows(item), item.severity != "note")
        else:
            self._seen.checks.append(item)
            if item.name.startswith("type ") and item.status == Status.PASSED and self.verbosity < 2:
                self._folded_types.append(item)
            else:
                self._show(check_row(item), item.status == Status.FAILED)

    def _show(self, text: str, is_vital: bool) -> None:
        self.write(text, level=0 if is_vital and not self.verbosity else 1)

    def _flush_types(self) -> None:
        if self._folded_types:
            detail = f"{len(self._folded_types)} types quantize and decode correctly (-v lists them)"
            self.write(check_row(Check("library conversions", Status.PASSED, detail)))
            self._folded_types = []

    def finish(self, report: Report | None) -> None:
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
                self._emit(annotation)
            github.add_step_summary(self.command, report)
        if self.as_json:
            click.echo(json.dumps(report.to_json(), indent=2))

    def fail(self, error: PatchkitError) -> None:
        self._progress.finish()
        report = error.report if error.report.error else self._seen
        report.ok, report.error = False, error.message
        cures = [
            f"cure: {f.cure}" for f in report.findings[-1:] if error.detail and f.cure and f.message in error.message
        ]
        lines = [f"{click.style('error:', fg='red', bold=True)} {error.message}", *cures]
        lines += [f"  {line}" for line in error.detail.splitlines()]
        self.write("\n".join(filter(None, [*lines, error.hint])), level=0)
        try:
            self.finish(report)
        except OSError as problem:
            self.write(f"error: {problem}", level=0)
            self.finish(report)
