"""Asks the compiler about a tree that is only in memory, and was never configured.

Configuring would run the tree's own code, so the flags come from reading its CMake files, and only those are
passed on that cannot make the compiler load or run anything.
"""

import re
from collections.abc import Collection
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.events import Recorder
from patchkit.faults.messages import CompileError
from patchkit.ggml.hipview import HipView
from patchkit.preflight.run import Preflight
from patchkit.support.files import path_fault
from patchkit.support.trees import SYMLINK, Entry
from patchkit.syntax.c.conditions import Liveness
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
        self._lay_out(view)
        flags = self._flags(view)
        paths = [self._scratch / path for path in sorted(sources) if path in self._written]
        commands = [CompileCommand(path, self._scratch, (*flags, str(path))) for path in paths]
        errors: dict[tuple[str, int, int, str], CompileError] = {}
        # The order of arrival varies, and the cures must not.
        for error in sorted(self._preflight.errors(commands), key=lambda error: (error.target, error.source)):
            errors.setdefault((error.file, error.line, error.column, error.text), error)
        return [errors[key] for key in sorted(errors)]

    def _lay_out(self, view: HipView) -> None:
        for path in [*view.files, *filter(is_c_file, view.layout.cuda_files(view.tree))]:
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
