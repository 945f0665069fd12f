"""Asks the compiler about a tree that is only in memory, and was never configured.

Configuring would run the tree's own code, so the flags come from reading its CMake files, and only those are
passed on that cannot make the compiler load or run anything.
"""

import posixpath
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.events import Recorder
from patchkit.faults.messages import CompileError
from patchkit.faults.model import Problem, Proof, Verdict
from patchkit.ggml.hipview import HipView
from patchkit.ggml.instances import is_defined_outside
from patchkit.preflight.run import Preflight
from patchkit.preflight.trial import Trial
from patchkit.support.files import path_fault
from patchkit.support.trees import SYMLINK, Entry
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.tokens import words
from patchkit.syntax.cmake.variables import UNKNOWN
from patchkit.syntax.languages import is_c_file
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.probe import proven_compiler

USUAL_TARGET = "gfx1100"
"""Stands in where no target is named."""
_HARMLESS = re.compile(r"-W[\w=+-]+|-f(no-)?(fast-math|finite-math-only)|-std=(c|gnu)\+\+(17|2\w)")


class TreeCompiler:
    def __init__(self, toolchain: Toolchain, targets: tuple[str, ...], scratch: Path, jobs: int, recorder: Recorder):
        """Raises ToolchainError where the toolchain cannot compile."""
        self.toolchain, self.targets = toolchain, targets or (USUAL_TARGET,)
        self._compiler = proven_compiler(toolchain, self.targets)
        self._scratch = scratch
        self._preflight = Preflight(toolchain, scratch, recorder, jobs)
        self._written: dict[str, Entry] = {}

    def errors(self, view: HipView, sources: Collection[str]) -> list[CompileError]:
        """Each error once, though many sources and both sides may meet it."""
        commands = [command for path, command in self._commands(view).items() if path in sources]
        errors: dict[tuple[str, int, int, str], CompileError] = {}
        found = self._preflight.errors(commands, announces=len(commands) == len(view.every_source))
        # The order of arrival varies, and the cures must not.
        for error in sorted(found, key=lambda error: (error.target, error.source)):
            errors.setdefault((error.file, error.line, error.column, error.text), error)
        return [errors[key] for key in sorted(errors)]

    def judged(self, view: HipView, problems: list[Problem]) -> list[Problem]:
        """With the compiler's verdicts. It confirms only what the build's unread parts could not change."""
        trial = Trial(self._preflight, list(self._commands(view).values()), view)
        judged = []
        for before, after in zip(problems, trial.judged(problems), strict=True):
            if after.verdict == Verdict.CONFIRMED and after.proof == Proof.SYMBOLS and not _is_all_linked(view, after):
                after = replace(before, verdict=Verdict.OPEN)
            judged.append(after)
        return judged

    def _commands(self, view: HipView) -> dict[str, CompileCommand]:
        self._lay_out(view)
        commands = {}
        for part in view.parts:
            flags = self._flags(part)
            for path in sorted(part.sources.keys() & self._written.keys()):
                commands[path] = CompileCommand(
                    self._scratch / path, self._scratch, (*flags, str(self._scratch / path))
                )
        return commands

    def _lay_out(self, view: HipView) -> None:
        """Headers in branches that are not taken count too: the cache of passes knows a source by them all."""
        read = {path for part in view.parts for path in part.files}
        folders = {view.layout.sources, *map(posixpath.dirname, read)}
        folders.update(folder for part in view.parts for folder in part.include_folders)
        beside = {path for folder in folders for path in view.tree.paths(folder) if is_c_file(path)}
        for path in read | beside:
            entry = view.tree.get(path)
            if entry and entry.mode != SYMLINK and not path_fault(path) and self._written.get(path) != entry:
                (self._scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (self._scratch / path).write_bytes(entry.data)
                self._written[path] = entry

    def _flags(self, view: HipView) -> list[str]:
        flags = [self._compiler, "-x", "hip", "-std=gnu++17", "-O3", "-DNDEBUG", "-D__HIP_PLATFORM_AMD__=1"]
        flags += [f"--offload-arch={target}" for target in self.targets]
        if self.toolchain.prefix != "/usr":
            flags += ["-isystem", f"{self.toolchain.prefix}/include"]
        flags += [f"-I{self._scratch / folder}" for folder in view.include_folders]
        for name, macro in view.given.items():
            if macro.certain and name.isidentifier():
                flags.append(f"-D{name}={macro.body or 1}")
        for flag, origin in view.backend.flags.items():
            if origin.liveness == Liveness.LIVE and UNKNOWN not in flag and _HARMLESS.fullmatch(flag):
                flags.append(flag)
        return flags


def _is_all_linked(view: HipView, problem: Problem) -> bool:
    """Whether the objects that were compiled are all that could define the functions."""
    part = view.part_with(problem.finding.file)
    is_elsewhere = any(is_defined_outside(part, name) for name in problem.names)
    return part.backend.is_complete and part.is_understood and not is_elsewhere


def may_be_of_the_flags(view: HipView, problem: Problem) -> bool:
    """Whether a compiler's error could come from what the scan could not read of the build, and not from the code."""
    assert problem.error
    part = view.part_with(problem.error.source)
    if part.sources.get(problem.error.source) == Liveness.MAYBE or part.backend.unread_macros:
        return True
    if "file not found" in problem.error.text and part.unread_headers and not part.backend.knows_include_folders:
        return True
    doubted = {name for name, macro in part.given.items() if not macro.certain}
    tests = [test.argument for place in problem.places for branch in place.branches for test in branch.chain]
    return not doubted.isdisjoint(words(" ".join([*tests, problem.finding.symbol])))
