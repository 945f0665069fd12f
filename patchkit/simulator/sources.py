"""Finds the source file that holds a kernel, and runs the real HIP front end on it for the simulated target."""

import mmap
import os
import re
import shutil
import tempfile
import threading
import uuid
import weakref
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.frontend import front_end_flags, side_flags
from patchkit.build.includes import Includes
from patchkit.events import Recorder
from patchkit.simulator.findings import Lack
from patchkit.simulator.llvm import Llvm, first_error, run_in
from patchkit.simulator.store import store_folder, stored
from patchkit.support import process
from patchkit.support.cache import digest

# The IR as the front end wrote it: each kernel is optimised later, and only if it is used. The device library
# stays out, as native/device.cpp stands in for it. At -O0, clang would forbid inlining.
_FOR_SIMULATION = ("-O2", "-w", "-nogpulib", "-Xclang", "-disable-llvm-passes")
_TO_BITCODE = ("-c", "-emit-llvm", "--no-gpu-bundle-output")
# Nearly all of ggml's HIP sources begin with it, and for most it is nine tenths of the front end's work.
_COMMON_HEADER = "common.cuh"
_SOURCE_ERROR = re.compile(r"(?m)^(?:.*/)?([^/\n]+:\d+):\d+: (?:fatal )?error: (.*)")


class DoesNotCompile(Exception):
    """A source has an error on the simulated target. The text is the compiler's."""

    def __init__(self, text: str, result: process.Completed) -> None:
        super().__init__(text)
        self.result = result


@dataclass(frozen=True)
class Unit:
    """One source file, for one target."""

    command: CompileCommand
    target: str
    key: str
    """Names all that its device code is made from."""
    flags: tuple[str, ...]


class Sources:
    def __init__(self, llvm: Llvm, commands: list[CompileCommand], recorder: Recorder) -> None:
        self._llvm, self.commands, self._recorder = llvm, commands, recorder
        self._units: dict[tuple[CompileCommand, str, bool], Unit] = {}
        self._lock = threading.Lock()
        self._holders: dict[tuple[str, ...], CompileCommand] = {}
        self._includes: dict[tuple[str, ...], Includes] = {}
        self._headers: dict[str, Path | None] = {}
        self._header_folder: Path | None = None

    def unit(self, symbols: tuple[str, ...], target: str, with_lines: bool = False) -> Unit:
        return self.unit_of(self.command(symbols), target, with_lines)

    def command(self, symbols: tuple[str, ...]) -> CompileCommand:
        """That of the source which registers exactly these kernels and variables."""
        with self._lock:
            if symbols not in self._holders:
                self._holders[symbols] = self._holder(symbols)
            return self._holders[symbols]

    def files_of(self, command: CompileCommand) -> list[Path]:
        """The source, and the project's headers that it may include."""
        with self._lock:
            return list(self._includes_of(command).closure(command.file))

    def unit_of(self, command: CompileCommand, target: str, with_lines: bool = False) -> Unit:
        with self._lock:
            if (command, target, with_lines) not in self._units:
                hashes = self._includes_of(command).closure(command.file)
                # An include whose name is computed cannot be followed, so such a source is compiled afresh.
                contents = [(path.name, content or uuid.uuid4()) for path, content in hashes.items()]
                flags = (*_flags(command, target), "-gline-tables-only" if with_lines else "-g0")
                key = digest(self._llvm.identity, flags, contents)
                self._units[command, target, with_lines] = Unit(command, target, key, flags)
            return self._units[command, target, with_lines]

    def unit_keys(self, target: str) -> set[str]:
        return {self.unit_of(command, target).key for command in self.commands}

    def bitcode(self, unit: Unit) -> Path:
        return stored(f"{unit.key}.bc", lambda bitcode: self._compile(unit, bitcode))

    def _holder(self, symbols: tuple[str, ...]) -> CompileCommand:
        """The host code has their names as strings. Of the objects that have them all, the smallest has no others."""
        holders = {}
        for command in self.commands:
            path = _object_file(command)
            if path and _has_strings(path, symbols):
                holders[command] = path.stat().st_size
        if not holders:
            raise Lack("the object files of this build, by which it finds a kernel's source")
        command = min(holders, key=lambda holder: holders[holder])
        if not command.file.is_file():
            raise Lack(f"the source of this build ({command.file} is gone)")
        return command

    def _includes_of(self, command: CompileCommand) -> Includes:
        flags = (str(command.directory), *front_end_flags(command))
        if flags not in self._includes:
            self._includes[flags] = Includes(command)
        return self._includes[flags]

    def _compile(self, unit: Unit, bitcode: Path) -> None:
        self._recorder.output(f"compiling {unit.command.file.name} for the simulated {unit.target}")
        arguments = [*_TO_BITCODE, _relative(str(unit.command.file), unit.command), "-o", str(bitcode)]
        header = self._precompiled_header(unit)
        # The header only saves time: an error counts once the build's own way of compiling has confirmed it.
        if header and self._front_end(unit, [*arguments, "-Xclang", "-include-pch", "-Xclang", str(header)]).ok:
            return
        result = self._front_end(unit, arguments)
        if result.ok:
            return
        error = _SOURCE_ERROR.search(result.output)
        # A header that is gone is no fault of the source, which was built with it.
        if error and "file not found" not in error[2]:
            raise DoesNotCompile(f"{error[1]}: {error[2]}", result)
        raise Lack(f"a way to compile {unit.command.file.name} for {unit.target} ({first_error(result)})")

    def _front_end(self, unit: Unit, arguments: list[str]) -> process.Completed:
        argv = [*unit.flags, *arguments]
        return run_in(self._llvm.toolchain, argv, unit.command.directory, Path(_work_folder(unit.command)))

    def _precompiled_header(self, unit: Unit) -> Path | None:
        """It is large, and tied to the folder of the sources, so it is kept only as long as this object."""
        with self._lock:
            opening = self._includes_of(unit.command).opening(unit.command.file)
            headers = [path for path in opening.guarded if path.name == _COMMON_HEADER]
            if not headers:
                return None
            key = digest(headers[0], unit.flags)
            if key not in self._headers:
                self._headers[key] = self._precompile(unit, headers[0], key)
            return self._headers[key]

    def _precompile(self, unit: Unit, header: Path, key: str) -> Path | None:
        if self._header_folder is None:
            self._header_folder = Path(tempfile.mkdtemp(dir=store_folder(), prefix="headers-"))
            weakref.finalize(self, shutil.rmtree, self._header_folder, ignore_errors=True)
        wrapper = self._header_folder / f"{key}.hip"  # `#pragma once` has no effect in a main file
        wrapper.write_bytes(b'#include "%s"\n' % os.fsencode(header))
        compiled = wrapper.with_suffix(".pch")
        emit = ["-Xclang", "-emit-pch", "-Xclang", "-o", "-Xclang", str(compiled), "-fpch-instantiate-templates"]
        if self._front_end(unit, ["-fsyntax-only", str(wrapper), *emit]).ok:
            return compiled
        return None


def _flags(command: CompileCommand, target: str) -> list[str]:
    compiler, *own = front_end_flags(command)
    own.remove("-fsyntax-only")
    return [compiler, *(_relative(word, command) for word in own), *side_flags(command, target), *_FOR_SIMULATION]


def _work_folder(command: CompileCommand) -> str:
    return os.path.commonpath([command.directory, command.file])


def _relative(word: str, command: CompileCommand) -> str:
    """`word`, with a path in the work folder made relative. So the same sources elsewhere share their entries."""
    work = _work_folder(command)
    way = os.path.relpath(os.path.realpath(work), os.path.realpath(command.directory))
    return re.sub(rf"^(-I|-iquote|-isystem|){re.escape(work)}(?=/)", lambda found: found[1] + way, word)


def _object_file(command: CompileCommand) -> Path | None:
    if "-o" not in command.argv[:-1]:
        return None
    path = command.directory / command.argv[command.argv.index("-o") + 1]
    if path.is_file() and path.stat().st_size:
        return path
    return None


def _has_strings(path: Path, strings: tuple[str, ...]) -> bool:
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return all(data.find(string.encode() + b"\0") >= 0 for string in strings)
