"""Puts a few files through the compiler's front end, with the commands of a build that is configured already."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand, read_commands
from patchkit.build.folder import BuildFolder
from patchkit.build.frontend import syntax_check_flags
from patchkit.build.includes import Includes
from patchkit.faults.compiled import classify
from patchkit.faults.messages import CompileError
from patchkit.preflight.run import errors_of
from patchkit.results import Finding
from patchkit.support import process


@dataclass(frozen=True)
class FileCheck:
    checked: tuple[str, ...] = ()
    """Those of the paths that the build compiles, or includes in what it compiles."""
    findings: tuple[Finding, ...] = ()


def _command_for(path: Path, commands: list[CompileCommand]) -> CompileCommand | None:
    """A header goes through a source that includes it, by preference its namesake."""
    readers: dict[tuple[str, ...], Includes] = {}
    for command in sorted(commands, key=lambda command: (command.file != path, command.file.stem != path.stem)):
        if command.file.is_file():
            includes = readers.setdefault(syntax_check_flags(command), Includes(command))
            if path in includes.closure(command.file):
                return command
    return None


def check_files(paths: Collection[str], built: BuildFolder, jobs: int) -> FileCheck:
    """`paths` are in the tree as it lies on disk. Nothing is recorded, and CMake does not run."""
    commands = read_commands(built.compile_commands)
    chosen = {path: _command_for(built.tree / path, commands) for path in sorted(paths)}

    def compile_one(command: CompileCommand) -> list[CompileError]:
        flags = list(syntax_check_flags(command))
        flags += [f"--offload-arch={target}" for target in sorted(command.gpu_targets)[:1]]
        result = process.run(built.command([*flags, command.file], cwd=command.directory))
        return errors_of(result, command, built.tree)

    findings = {}
    with ThreadPoolExecutor(jobs) as pool:
        for errors in pool.map(compile_one, dict.fromkeys(filter(None, chosen.values()))):
            for error in errors:
                findings[error.file, error.line, error.text] = classify(error).problem.finding
    return FileCheck(tuple(path for path, command in chosen.items() if command), tuple(findings.values()))
