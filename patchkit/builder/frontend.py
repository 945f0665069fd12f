"""Runs the HIP compiler's front end alone, on one source and one side, with a precompiled header where that pays."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit import process
from patchkit.builder.commands import CompileCommand
from patchkit.cache import digest

HOST = "host"
Runner = Callable[[Sequence[str], Path], process.Completed]

_LAUNCHERS = ("ccache", "sccache")
_DROPPED = ("-c", "-MD", "-MMD", "--save-temps", "-save-temps", "--offload-compress")
_DROPPED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ")
_FILES_WORTH_A_HEADER = 4


def front_end_flags(command: CompileCommand) -> tuple[str, ...]:
    """The build's own command, less its input, its outputs and its targets."""
    words = command.without_targets()
    words = words[1:] if Path(words[0]).name in _LAUNCHERS else words
    kept = [
        word
        for word, previous in zip(words, ["", *words], strict=False)
        if word not in _DROPPED + _DROPPED_WITH_VALUE
        and previous not in _DROPPED_WITH_VALUE
        and not word.endswith(command.file.name)
    ]
    return (*kept, "-Qunused-arguments", "-fsyntax-only", "-ferror-limit=50", "-fno-color-diagnostics")


@dataclass(frozen=True)
class Task:
    command: CompileCommand
    flags: tuple[str, ...]
    side: str
    """`host`, or a GPU target."""
    headers: tuple[Path, ...]
    key: str | None
    """Names the inputs; None where they cannot all be known."""

    @property
    def argv(self) -> list[str]:
        target = min(self.command.gpu_targets, default="gfx900") if self.side == HOST else self.side
        return [
            *self.flags,
            f"--offload-arch={target}",
            "--cuda-host-only" if self.side == HOST else "--cuda-device-only",
        ]


class FrontEnd:
    def __init__(self, tasks: Sequence[Task], run: Runner, scratch: Path) -> None:
        self.run, self.scratch = run, scratch
        self._sharers = Counter((task.flags, task.side, header) for task in tasks for header in task.headers)
        self._locks = {key: threading.Lock() for key in self._sharers}
        self._made: dict[tuple[tuple[str, ...], str, Path], process.Completed] = {}
        self.is_cancelled = False

    def check(self, task: Task) -> process.Completed:
        plain = [*task.argv, str(task.command.file)]
        header = next(
            (h for h in task.headers if self._sharers[task.flags, task.side, h] >= _FILES_WORTH_A_HEADER), None
        )
        if header is None:
            return self.run(plain, task.command.directory)
        compiled = self._precompile(task, header)
        result = self._made[task.flags, task.side, header]
        if result.ok and not self.is_cancelled:
            result = self.run([*plain, "-Xclang", "-include-pch", "-Xclang", str(compiled)], task.command.directory)
        # The header only saves time: an error counts once the build's own way of compiling has confirmed it.
        return result if result.ok or self.is_cancelled else self.run(plain, task.command.directory)

    def _precompile(self, task: Task, header: Path) -> Path:
        key = (task.flags, task.side, header)
        output = self.scratch / f"{digest(key)}.pch"
        with self._locks[key]:
            if key not in self._made:
                wrapper = output.with_suffix(".hip")  # `#pragma once` has no effect in a main file
                wrapper.write_text(f'#include "{header}"\n')
                emit = [
                    word
                    for flag in ("-emit-pch", "-fpch-instantiate-templates", "-o", str(output))
                    for word in ("-Xclang", flag)
                ]
                self._made[key] = self.run([*task.argv, str(wrapper), *emit], task.command.directory)
        return output
