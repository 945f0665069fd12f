"""The one way that tools are run: no input, no terminal to prompt on, and no survivors."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

_GRACE_SECONDS = 10  # for Ninja to end its compilers after an interrupt
_LAST_NAMED_SIGNAL = 31
_running: set["subprocess.Popen[bytes]"] = set()


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Completed:
    code: int
    output: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def killed_by(self) -> signal.Signals | None:
        # A shell or a sandbox reports its child's signal as 128 plus the number.
        number = -self.code if self.code < 0 else self.code - 128
        if not self.timed_out and 0 < number <= _LAST_NAMED_SIGNAL:
            return signal.Signals(number)
        return None

    @property
    def ending(self) -> str:
        """How the tool ended, as the predicate of a sentence."""
        if self.timed_out:
            return "hung and was stopped"
        if self.killed_by:
            return f"was killed by {self.killed_by.name}"
        return f"exited with {self.code}"

    def tail(self, count: int = 8) -> str:
        return "\n".join([line for line in self.output.splitlines() if line.strip()][-count:])


def run(
    command: Command,
    timeout: float | None = None,
    on_line: Callable[[str], None] | None = None,
    is_watched: bool = False,
) -> Completed:
    """Run to the end, with both outputs merged. A tool that cannot start gives 127, as in a shell.

    `is_watched` is for a stranger's script: what it starts in the background ends when it fails, or when we are killed.
    """
    try:
        child = _start(command, subprocess.PIPE)
    except OSError as error:
        return Completed(127, f"{command.argv[0]}: {error.strerror}")
    assert child.stdout is not None
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        _signal_group(child, signal.SIGKILL)

    timer = threading.Timer(timeout or 0, expire)
    lines = []
    _running.add(child)
    try:
        if is_watched:
            _watch(child)
        if timeout:
            timer.start()
        for raw in child.stdout:
            lines.append(raw.decode(errors="replace"))
            if on_line:
                on_line(lines[-1].rstrip("\n"))
        child.wait()
    except BaseException:
        stop(child)
        raise
    finally:
        timer.cancel()
        _running.discard(child)
        child.stdout.close()
    return Completed(child.returncode, "".join(lines), expired.is_set())


@contextmanager
def started(command: Command, log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """For a server: it runs, with both outputs in `log`, until the block ends."""
    with log.open("wb") as stream:
        child = _start(command, stream)
    try:
        yield child
    finally:
        stop(child)


def _watch(child: "subprocess.Popen[bytes]") -> None:
    """The watchdog's input closes however this process ends. Only a line tells it that all went well."""
    argv = ["sh", "-c", 'read -r _ || kill -s KILL -- "-$0" 2>/dev/null', str(child.pid)]
    watchdog = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
    threading.Thread(target=lambda: watchdog.communicate(b"" if child.wait() else b"\n"), daemon=True).start()


def _start(command: Command, output: IO[bytes] | int) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        command.argv,
        cwd=command.cwd,
        env=command.env,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def stop(child: "subprocess.Popen[bytes]") -> None:
    """Interrupt first: Ninja keeps its compilers in other process groups, and only it can end them."""
    _signal_group(child, signal.SIGINT)
    try:
        with suppress(subprocess.TimeoutExpired, ValueError):
            child.communicate(timeout=_GRACE_SECONDS)
    finally:
        _signal_group(child, signal.SIGKILL)
        child.wait()


def interrupt_all() -> None:
    """For tools that other threads are waiting on: only the main thread hears Ctrl-C."""
    for child in list(_running):
        _signal_group(child, signal.SIGINT)


def _signal_group(child: "subprocess.Popen[bytes]", number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(child.pid, number)
        else:
            child.kill()
