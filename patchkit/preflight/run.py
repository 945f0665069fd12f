"""The real compiler's front end over every HIP source: all errors in one run, at a fraction of a build's time."""

import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.failure import COMPILER_ERROR, first_errors, in_tree
from patchkit.build.frontend import HOST, FrontEnd, Task, front_end_flags
from patchkit.build.includes import Includes
from patchkit.errors import BuildError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.faults.diagnosis import diagnose
from patchkit.ggml.gpus import one_per_family
from patchkit.results import Finding
from patchkit.support import process
from patchkit.support.cache import cache_root, digest
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.probe import compiler_identity


@dataclass
class Preflight:
    toolchain: Toolchain
    source: Path
    recorder: Recorder

    def run(self, commands: Sequence[CompileCommand], patched: Collection[str], jobs: int) -> None:
        """`patched` are paths in the tree; what they reach goes first."""
        passed = cache_root() / "preflight"
        passed.mkdir(parents=True, exist_ok=True)
        everything = self._tasks([command for command in commands if command.is_hip], patched)
        tasks = [task for task in everything if not task.key or not (passed / task.key).exists()]
        sides = ", ".join(dict.fromkeys(task.side for task in everything))
        self.recorder.info(
            f"{len(everything)} checks ({sides}); {len(everything) - len(tasks)} passed before, unchanged"
        )
        causes: dict[tuple[str, str], dict[tuple[str, int], Finding]] = {}
        for task, result in self._results(tasks, jobs):
            if result.ok and task.key:
                (passed / task.key).touch()
            for finding in [] if result.ok else self._findings(task, result):
                cause = (finding.kind, finding.symbol or finding.message.partition("\n")[0])
                if cause not in causes:
                    self.recorder.add(finding)
                causes.setdefault(cause, {}).setdefault((finding.file, finding.line), finding)
        for places in causes.values():
            for finding in list(places.values())[1:]:
                self.recorder.add(replace(finding, message=finding.message.partition("\n")[0], cure=""))
        if causes:
            count = sum(map(len, causes.values()))
            raise BuildError(
                f"the preflight found {count} error{'s' * (count > 1)} of {len(causes)} cause{'s' * (len(causes) > 1)}",
                "Fix them with a patch. The next run checks only what has changed or failed.",
            )

    def _tasks(self, commands: Sequence[CompileCommand], patched: Collection[str]) -> list[Task]:
        readers: dict[tuple[Path, tuple[str, ...]], tuple[Includes, str]] = {}
        relative = cache(lambda path: in_tree(str(path), self.source, self.source))
        ranked = []
        for command in commands:
            flags = front_end_flags(command)
            if (command.directory, flags) not in readers:
                portable = [word.replace(str(self.source), "") for word in flags]
                identity = digest(compiler_identity(self.toolchain, flags[0]), portable)
                readers[command.directory, flags] = Includes(command), identity
            includes, identity = readers[command.directory, flags]
            inputs = {relative(path): content for path, content in includes.closure(command.file).items()}
            name = relative(command.file)
            rank = (name not in patched, inputs.keys().isdisjoint(patched), "template-instances" in name, name)
            for side in (HOST, *one_per_family(command.gpu_targets)):
                key = None if None in inputs.values() else digest(identity, side, name, inputs)
                ranked.append((rank, Task(command, flags, side, includes.opening(command.file), key)))
        return [task for _, task in sorted(ranked, key=lambda pair: pair[0])]

    def _results(self, tasks: list[Task], jobs: int) -> Iterator[tuple[Task, process.Completed]]:
        def run(argv: Sequence[str], folder: Path) -> process.Completed:
            return process.run(self.toolchain.command(argv, folder, [self.source]))

        with tempfile.TemporaryDirectory(prefix="patchkit-preflight-") as scratch:
            front_end, pool = FrontEnd(tasks, run, Path(scratch)), ThreadPoolExecutor(jobs)
            try:
                futures = {pool.submit(front_end.check, batch): batch for batch in front_end.batches()}
                done = 0
                for future in as_completed(futures):
                    done += len(futures[future])
                    self.recorder.listener.progress(done, len(tasks), futures[future][0].command.file.name)
                    yield from zip(futures[future], future.result(), strict=True)
            finally:
                front_end.is_cancelled = True
                pool.shutdown(wait=False, cancel_futures=True)
                process.interrupt_all()
                pool.shutdown()

    def _findings(self, task: Task, result: process.Completed) -> Iterator[Finding]:
        raise_if_disk_full(result.output)
        errors = list(COMPILER_ERROR.finditer(result.output))
        ends = [error.start() for error in errors[1:]] + [len(result.output)]
        for error, end in zip(errors, ends, strict=False):
            block = result.output[error.start() : end]
            file = in_tree(error["file"], task.command.directory, self.source)
            snippet = [line[:200] for line in block.splitlines()[1:3] if re.match(r"\s*\d* \|", line)]
            yield _finding(task, block, file, int(error["line"]), error["text"], snippet)
        if not errors:
            file = in_tree(str(task.command.file), self.source, self.source)
            yield _finding(
                task, result.output, file, 0, f"the compiler {result.ending}", first_errors(result.output).splitlines()
            )


def _finding(task: Task, output: str, file: str, line: int, said: str, evidence: list[str]) -> Finding:
    side = "" if task.side == HOST else f"\ngenerated when compiling for {task.side}"
    diagnosis = diagnose(output + side)
    if diagnosis is None:
        return Finding("compile-error", "error", file, line, "", "\n".join([said, *evidence]))
    cause = diagnosis.cause + (f" ({task.side}: {said})" if diagnosis.kind == "gpu-family" else "")
    return Finding(
        diagnosis.kind, "error", file, line, diagnosis.symbol, "\n".join([cause, said, *evidence]), diagnosis.cure
    )
