"""The real compiler's front end over HIP sources: all errors in one run, at a fraction of a build's time."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.failure import first_errors, in_tree
from patchkit.build.frontend import FrontEnd, Task, front_end_flags, telling_flags
from patchkit.build.includes import Includes
from patchkit.errors import BuildError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.faults.compiled import classify
from patchkit.faults.messages import CompileError, errors_in
from patchkit.faults.report import report_others
from patchkit.ggml.gpus import one_per_family
from patchkit.ggml.predefined import HOST
from patchkit.results import Finding
from patchkit.support import process
from patchkit.support.cache import cache_root, digest
from patchkit.support.parallel import in_parallel
from patchkit.support.wording import counted
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.probe import compiler_identity

_Result = TypeVar("_Result")


def errors_of(result: process.Completed, command: CompileCommand, source: Path) -> list[CompileError]:
    """At least one where the compiler failed."""
    if result.ok:
        return []
    raise_if_disk_full(result.output)
    name = in_tree(str(command.file), source, source)
    errors = errors_in(result.output, lambda file: in_tree(file, command.directory, source))
    if not errors:
        errors = [
            CompileError(name, 0, 0, f"the compiler {result.ending}\n{first_errors(result.output)}", result.output)
        ]
    return [replace(error, source=name) for error in errors]


@dataclass
class Preflight:
    toolchain: Toolchain
    source: Path
    recorder: Recorder
    jobs: int
    _failed: dict[str, process.Completed] = field(default_factory=dict)
    """A pass is remembered in the cache, and a failure only here."""

    def run(
        self, commands: Sequence[CompileCommand], patched: Collection[str] = (), shown: Collection[tuple[str, int]] = ()
    ) -> None:
        """Each cause is shown when it is found, and its other places at the end. `shown` are errors to leave out."""
        causes: dict[tuple[str, str], dict[tuple[str, int], Finding]] = {}
        for error in self.errors(commands, patched, announces=True):
            if (error.file, error.line) in shown:
                continue
            problem = classify(error).problem
            if problem.key not in causes:
                self.recorder.add(problem.finding)
            causes.setdefault(problem.key, {}).setdefault((error.file, error.line), problem.finding)
        if not causes and shown:
            return
        if not causes:
            self.recorder.info("the compiler accepts every HIP file; code generation and the link are still to come")
            return
        for places in causes.values():
            first, *others = places.values()
            report_others(first, others, self.recorder)
        count = sum(map(len, causes.values()))
        raise BuildError(
            f"the preflight found {counted(count, 'error')} of {counted(len(causes), 'cause')}",
            "`apply --fix` writes patches for the faults that it knows. "
            "The next run checks only what has changed or failed.",
        )

    def errors(
        self, commands: Sequence[CompileCommand], patched: Collection[str] = (), announces: bool = False
    ) -> Iterator[CompileError]:
        """As they are found. `patched` are paths in the tree; what they reach goes first."""
        passed = cache_root() / "preflight"
        passed.mkdir(parents=True, exist_ok=True)
        everything = self._tasks([command for command in commands if command.is_hip], patched)
        tasks = [task for task in everything if not task.key or not (passed / task.key).exists()]
        if announces:
            sides = ", ".join(dict.fromkeys(task.side for task in everything))
            remembered = len(everything) - len(tasks)
            self.recorder.info(f"{len(everything)} checks ({sides}); {remembered} passed before, unchanged")
        for task, result in self._results(tasks):
            if task.key and result.ok:
                (passed / task.key).touch()
            elif task.key:
                self._failed[task.key] = result
            for error in errors_of(result, task.command, self.source):
                yield error if task.side == HOST else replace(error, target=task.side)

    def _tasks(self, commands: Sequence[CompileCommand], patched: Collection[str]) -> list[Task]:
        readers: dict[tuple[Path, tuple[str, ...]], tuple[Includes, str]] = {}
        relative = cache(lambda path: in_tree(str(path), self.source, self.source))
        ranked = []
        for command in commands:
            flags = front_end_flags(command)
            if (command.directory, flags) not in readers:
                portable = [word.replace(str(self.source), "") for word in telling_flags(flags)]
                identity = digest(compiler_identity(self.toolchain, flags[0]), portable)
                readers[command.directory, flags] = Includes(command), identity
            includes, identity = readers[command.directory, flags]
            inputs = {relative(path): content for path, content in includes.closure(command.file).items()}
            name = relative(command.file)
            rank = (name not in patched, inputs.keys().isdisjoint(patched), "template-instances" in name, name)
            for side in (HOST, *one_per_family(command.gpu_targets)):
                key = None
                if None not in inputs.values():
                    key = digest(identity, side, name, inputs)
                ranked.append((rank, Task(command, flags, side, includes.opening(command.file), key)))
        return [task for _, task in sorted(ranked, key=lambda pair: pair[0])]

    def execute(self, argv: Sequence[str], folder: Path) -> process.Completed:
        return process.run(self.toolchain.command(argv, folder, [self.source]))

    def for_each(
        self, work: Callable[[CompileCommand], _Result], commands: Sequence[CompileCommand]
    ) -> Iterator[tuple[CompileCommand, _Result]]:
        for done, (command, result) in enumerate(in_parallel(work, commands, self.jobs), 1):
            self.recorder.listener.progress(done, len(commands), command.file.name)
            yield command, result

    def _results(self, tasks: list[Task]) -> Iterator[tuple[Task, process.Completed]]:
        pending = [task for task in tasks if task.key not in self._failed]
        yield from [(task, self._failed[task.key]) for task in tasks if task.key and task.key in self._failed]
        with tempfile.TemporaryDirectory(prefix="patchkit-preflight-") as scratch:
            front_end = FrontEnd(pending, self.execute, Path(scratch))
            done = 0
            for batch, results in in_parallel(front_end.check, front_end.batches(), self.jobs, stop=front_end.cancel):
                done += len(batch)
                self.recorder.listener.progress(done, len(pending), batch[0].command.file.name)
                yield from zip(batch, results, strict=True)
