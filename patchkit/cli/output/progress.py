"""A bar with the time left on a terminal; elsewhere, a plain line now and then."""

import os
import time
from typing import TYPE_CHECKING, Protocol, TextIO

from patchkit.cli.output.rows import duration

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BETWEEN_LINES = 20
_SECONDS_BEFORE_A_GUESS = 3
"""The first moments say little about the pace."""
_WIDEST_CAPTION = 70


class Screen(Protocol):
    @property
    def stream(self) -> TextIO: ...

    def write(self, text: str) -> None: ...


class Progress:
    def __init__(self, console: Screen) -> None:
        self.console = console
        self._bar: rich.progress.Progress | None = None
        self._started: float | None = None
        self._last_line = 0.0
        self._expected: float | None = None

    def expect(self, seconds: float) -> None:
        """Without this, every unit of the step is taken to cost the same."""
        self._expected = seconds

    def update(self, done: int, total: int, text: str) -> None:
        now = time.monotonic()
        if self._started is None:
            self._started = self._last_line = now
        left = self._time_left(done, total, now - self._started)
        if self._is_on_terminal():
            self._draw(done, total, f"{left}  {text}")
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.console.write(f"  [{done}/{total}] {text}, {left}")
        if done == total:
            self._started = None  # `--fix` makes several passes in one stage

    def _time_left(self, done: int, total: int, elapsed: float) -> str:
        if not done or elapsed < _SECONDS_BEFORE_A_GUESS:
            return ""
        seconds = self._expected
        if seconds is None:
            seconds = elapsed / done * (total - done)
        return f"about {duration(seconds)} left"

    def _is_on_terminal(self) -> bool:
        return self.console.stream.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"

    def _draw(self, done: int, total: int, caption: str) -> None:
        import rich.console
        import rich.progress

        if self._bar is None:
            self._bar = rich.progress.Progress(
                " ",
                rich.progress.BarColumn(24),
                rich.progress.TaskProgressColumn(),
                rich.progress.TextColumn("{task.description}", markup=False),
                console=rich.console.Console(file=self.console.stream),
                transient=True,
                refresh_per_second=2,
            )
            self._bar.add_task("")
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, description=caption[:_WIDEST_CAPTION])

    def pause(self) -> None:
        """Make way for a line of text. The next update draws the bar again."""
        if self._bar:
            self._bar.stop()
            self._bar = None

    def finish(self) -> None:
        self.pause()
        self._started = None
        self._expected = None
