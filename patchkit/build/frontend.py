"""Runs the HIP compiler's front end alone, on one side at a time, with precompiled headers where they pay."""

import itertools
import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.includes import Opening
from patchkit.faults.messages import COMPILER_ERROR
from patchkit.ggml.predefined import HOST
from patchkit.support import process
from patchkit.support.cache import digest
from patchkit.support.files import encode

Runner = Callable[[Sequence[str], Path], process.Completed]

_LAUNCHERS = ("ccache", "sccache")
_DROPPED = ("-c", "-MD", "-MMD", "--save-temps", "-save-temps", "--offload-compress")
_DROPPED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ")
# With spell checking, clang goes on with its guess for an unknown name, and reports that guess's errors too.
_FOR_CLANG = ("-Qunused-arguments", "-ferror-limit=50", "-fno-color-diagnostics", "-fno-spell-checking")
_TELLS_NOTHING = re.compile(r"-I(?!/usr/include).+|-x|hip|-fPIC|-D\w+_EXPORTS|-DUSE_PROF_API=1|-D__HIP_ROCclr__=1")
_FILES_WORTH_A_HEADER = 4  # precompiling costs about two plain parses
_LARGEST_BATCH = 11  # the 22 mmq instances then fill two cores
_DESPITE_ERRORS = "-fallow-pch-with-compiler-errors"


def syntax_check_flags(command: CompileCommand) -> tuple[str, ...]:
    """The build's own command, less its input, its outputs and its targets. GCC takes it as well as clang."""
    words = command.without_targets()
    if Path(words[0]).name in _LAUNCHERS:
        words = words[1:]
    kept = []
    for previous, word in itertools.pairwise(["", *words]):
        is_output = word in _DROPPED_WITH_VALUE or previous in _DROPPED_WITH_VALUE
        if not is_output and word not in _DROPPED and not word.endswith(command.file.name):
            kept.append(word)
    return (*kept, "-fsyntax-only")


def front_end_flags(command: CompileCommand) -> tuple[str, ...]:
    """For the HIP compiler, which is always clang."""
    return (*syntax_check_flags(command), *_FOR_CLANG)


def telling_flags(flags: Sequence[str]) -> list[str]:
    """Those that can change whether a source is accepted, so that `--fix` and a configured build share their passes.

    The project's include folders are not among them: what they lead to is known by its content.
    """
    errs_on_warnings = any(flag.startswith("-Werror") or flag == "-pedantic-errors" for flag in flags)
    last_wins, others = {}, []
    for flag in flags[1:]:
        if _TELLS_NOTHING.fullmatch(flag) or (flag.startswith("-W") and "," not in flag and not errs_on_warnings):
            continue
        if macro := re.fullmatch(r"-([DU])(\w+)(=.*)?", flag):
            last_wins[macro[2]] = macro[1] + (macro[3] or "=1")
        elif setting := re.match(r"-O|-std=", flag):
            last_wins[setting[0]] = flag
        else:
            others.append(flag)
    return [*sorted(f"{name} {value}" for name, value in last_wins.items()), *others]


def side_flags(command: CompileCommand, side: str) -> list[str]:
    if side == HOST:
        return [f"--offload-arch={min(command.gpu_targets, default='gfx900')}", "--cuda-host-only"]
    return [f"--offload-arch={side}", "--cuda-device-only"]


@dataclass(frozen=True)
class Task:
    command: CompileCommand
    flags: tuple[str, ...]
    side: str
    """`host`, or a GPU target."""
    opening: Opening
    key: str | None
    """Names the inputs; None where they cannot all be known."""

    @property
    def argv(self) -> list[str]:
        return [*self.flags, *side_flags(self.command, self.side)]


class FrontEnd:
    """The shortcuts only save time: an error counts once the build's own way of compiling has confirmed it."""

    def __init__(self, tasks: Sequence[Task], run: Runner, scratch: Path) -> None:
        self.tasks, self.run, self.scratch = tasks, run, scratch
        self.is_cancelled = False
        self._sharers = Counter((task.flags, task.side, header) for task in tasks for header in set(_headers(task)))
        self._locks = {key: threading.Lock() for key in self._sharers}
        self._header_results: dict[tuple[tuple[str, ...], str, Path], process.Completed] = {}
        self._confirmed: set[tuple[str, ...]] = set()

    def cancel(self) -> None:
        self.is_cancelled = True

    def _header(self, task: Task) -> Path | None:
        for header in _headers(task):
            if self._sharers[task.flags, task.side, header] >= _FILES_WORTH_A_HEADER:
                return header
        return None

    def batches(self) -> list[list[Task]]:
        """Files that only instantiate the templates of one header go together, and share much of the work."""
        batches: list[list[Task]] = []
        filling: dict[tuple[object, ...], list[Task]] = {}
        for task in self.tasks:
            key: tuple[object, ...] = (task.flags, task.side, task.command.file)
            if task.opening.only_instantiates and self._header(task) == task.opening.header:
                key = (task.flags, task.side, task.opening.header)
            if key not in filling or len(filling[key]) >= _LARGEST_BATCH:
                batches.append([])
                filling[key] = batches[-1]
            filling[key].append(task)
        return batches

    def check(self, batch: list[Task]) -> list[process.Completed]:
        header = self._header(batch[0])
        if header:
            quick = self._with_header(batch, header)
            errors = _errors(quick)
            if quick.ok or (errors and errors <= self._confirmed):
                return [quick] * len(batch)
        if len(batch) > 1:
            return [result for task in batch for result in self.check([task])]
        result = self._compile(batch[0], str(batch[0].command.file))
        self._confirmed |= _errors(result)
        return [result]

    def _compile(self, task: Task, *words: str, inner: Sequence[str] = ()) -> process.Completed:
        if self.is_cancelled:
            return process.Completed(1, "")
        argv = [*task.argv, *words, *(word for flag in inner for word in ("-Xclang", flag))]
        return self.run(argv, task.command.directory)

    def _with_header(self, batch: list[Task], header: Path) -> process.Completed:
        task = batch[0]
        key = (task.flags, task.side, header)
        compiled = self.scratch / f"{digest(key)}.pch"
        with self._locks[key]:
            if key not in self._header_results:
                wrapper = compiled.with_suffix(".hip")  # `#pragma once` has no effect in a main file
                wrapper.write_bytes(encode(f'#include "{header}"\n'))
                emit = ["-emit-pch", "-fpch-instantiate-templates", _DESPITE_ERRORS, "-o", str(compiled)]
                self._header_results[key] = self._compile(task, str(wrapper), inner=emit)
        source = task.command.file
        if header == task.opening.header:  # it may lack an include guard, so its #include has to go
            source = self.scratch / f"{digest(key, source)}.hip"
            parts = (f"#line 1 {json.dumps(str(one.command.file))}\n{one.opening.rest}\n" for one in batch)
            source.write_bytes(encode("".join(parts)))
        beside = ("-iquote", str(task.command.file.parent))
        result = self._compile(task, *beside, str(source), inner=["-include-pch", str(compiled), _DESPITE_ERRORS])
        of_header = self._header_results[key]
        if of_header.ok and not _errors(of_header):
            return result
        return process.Completed(1, of_header.output + result.output)


def _headers(task: Task) -> list[Path]:
    return [header for header in (task.opening.header, *task.opening.guarded) if header]


def _errors(result: process.Completed) -> set[tuple[str, ...]]:
    return {(Path(e["file"]).name, e["line"], e["text"]) for e in COMPILER_ERROR.finditer(result.output)}
