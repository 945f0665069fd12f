"""A bar with the time left on a terminal; elsewhere, a plain line now and then."""

import os
import time
from typing import TYPE_CHECKING

from patchkit.cli.output.rows import duration

if TYPE_CHECKING:
    import rich.progress

    from patchkit.cli.output.console import Console

_SECONDS_BETWEEN_LINES = 20


class Progress:
    def __init__(self, console: "Console") -> None:
        self.console = console
        self._bar: rich.progress.Progress | None = None
        self._started: float | None = None
        self._last_line = 0.0

    def update(self, done: int, total: int, text: str) -> None:
        now = time.monotonic()
        if self._started is None:
            self._started = self._last_line = now
        elapsed = now - self._started
        left = f"about {duration(elapsed / done * (total - done))} left" if done and elapsed > 3 else ""
        if self.console.stream.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb":
            self._draw(done, total, left, text)
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.console.write(f"  [{done}/{total}] {text}, {left}")

    def _draw(self, done: int, total: int, left: str, text: str) -> None:
        import rich.console
        import rich.progress

        if self._bar is None:
            columns = (" ", rich.progress.BarColumn(24), rich.progress.TaskProgressColumn())
            caption = rich.progress.TextColumn("{task.description}", markup=False)
            terminal = rich.console.Console(file=self.console.stream)
            self._bar = rich.progress.Progress(
                *columns, caption, console=terminal, transient=True, refresh_per_second=2
            )
            self._bar.add_task("")
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, description=f"{left}  {text}"[:70])

    def pause(self) -> None:
        """Make way for a line of text. The next update draws the bar again."""
        if self._bar:
            self._bar.stop()
            self._bar = None

    def finish(self) -> None:
        self.pause()
        self._started = None
