"""Starts the programs, and finds the files that they really use."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.faults.kinds import no_device
from patchkit.smoke import loader
from patchkit.smoke.binaries import NO_BACK_END, Binaries, tool_failed
from patchkit.smoke.programs import (
    PERPLEXITY,
    QUANTIZE,
    SERVER,
    elf_files,
    exports,
    ggml_files,
    has_llama_tools,
    is_elf,
    is_library,
    required_tool,
)
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.verdicts import Failed
from patchkit.support.process import Completed
from patchkit.support.wording import counted, listed

_HELP_SECONDS = 60
"""Loading ROCm's libraries from a cold disk takes a good part of that."""
_SHELL_CODES = range(126, 160)
"""With these the shell says that a program could not start, or was killed by a signal."""
_NEEDS_A_GPU = re.compile(rf"(?m)^(?!.*{NO_BACK_END}).*no (ROCm|CUDA)-capable device")
_HIP_BACKENDS = ("libggml-hip.so*", "ggml*/libggml-hip.so*", "ggml*/*/libggml-hip.so*")
"""Where a back end that is loaded at run time may lie, seen from a program or from libggml."""
_LOAD_LIBRARY = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"


@dataclass(frozen=True)
class Startup:
    started: tuple[Path, ...]
    own: tuple[Path, ...]
    """The project's files that the programs use or may load. All paths are as the tools see them."""
    loaded: tuple[Path, ...]
    """The same, and every library of the machine that they need."""

    def library(self, stem: str) -> Path | None:
        """auditwheel and its like put a hash into the name of each library that they copy."""
        for path in self.loaded:
            if re.match(rf"lib{re.escape(stem)}(-[0-9a-f]+)?\.so", path.name):
                return path
        return None

    def __str__(self) -> str:
        resolving = f"the libraries of {counted(len(self.own), 'file')} resolve"
        if not self.started:
            return resolving
        return f"started {listed([path.name for path in self.started])}; {resolving}"


def start(request: SmokeRequest, binaries: Binaries) -> Startup:
    files = _own_files(request)
    started = _choose_programs(request, files)
    if not started and not files:
        raise Failed(f"{QUANTIZE} is not in {binaries.folder}, nor is any other program or library of a ggml project")
    for program in started:
        _start(loader.tracing(binaries), program)
    traced = loader.traced_files(binaries)
    # Behind a wrapper script, the real program has the script's name.
    names = ("libggml", "libllama", *(program.name for program in started))
    in_use = [path for path in traced if path.name.startswith(names)]
    own = _distinct(binaries, [*in_use, *_hip_backends(binaries, in_use), *files])
    if not all(map(is_elf, started)):  # a wrapper may set the search path
        binaries = binaries.finding(traced)
    loaded = list(dict.fromkeys([*traced, *own, *_needed_libraries(binaries, own, traced)]))
    _check_relocated(request, loaded)
    for library in own:
        if library.name.startswith(("libggml-hip.so", "libggml-cuda.so")) and library not in traced:
            _check_symbols(binaries, library, loaded)
    return Startup(tuple(started), tuple(own), tuple(loaded))


def _own_files(request: SmokeRequest) -> list[Path]:
    libraries = [path for path in ggml_files(request.folder) if path.name.startswith("libggml") and is_library(path)]
    if request.build_tools and libraries:  # any programs are those of an earlier run
        return libraries
    if request.is_build_output and not has_llama_tools(request.folder):
        files = elf_files(request.folder)
    else:
        files = ggml_files(request.folder)
    return [path for path in files if path.name not in request.runtime]


def _distinct(binaries: Binaries, paths: list[Path]) -> list[Path]:
    """Each file under the first of its names."""
    by_file: dict[Path, Path] = {}
    for path in paths:
        by_file.setdefault(binaries.toolchain.on_host(path).resolve(), path)
    return list(by_file.values())


def _choose_programs(request: SmokeRequest, files: list[Path]) -> list[Path]:
    """Of llama.cpp's forty programs, several take no --help, so only those that the suites use are started."""
    folder = request.folder
    if request.build_tools and all(map(is_library, files)):
        return files
    if has_llama_tools(folder):
        return [required_tool(folder, QUANTIZE), required_tool(folder, PERPLEXITY)]
    if (folder / SERVER).is_file():
        return [folder / SERVER]
    programs = [path for path in files if not is_library(path)]
    if not programs:
        return files
    # A test does its work whatever its arguments are, and the recipe's commands know their programs better.
    commanded = {command.run[0] for command in request.wanted.commands}
    return [path for path in programs if not path.name.startswith("test-") and path.name not in commanded]


def _start(binaries: Binaries, program: Path) -> None:
    binaries = replace(binaries, timeout=min(binaries.timeout, _HELP_SECONDS))
    if is_library(program):
        result = binaries.run([binaries.toolchain.python, "-I", "-c", _LOAD_LIBRARY, program])
        if not result.ok:
            raise tool_failed(f"loading {program.name}", result)
        return
    result = binaries.run([program, "--help"])
    if not _has_started(result):
        raise tool_failed(program.name, result)


def _has_started(result: Completed) -> bool:
    if result.timed_out:
        return bool(result.output)  # a server may take no notice of --help, and say that it is listening
    if _NEEDS_A_GPU.search(result.output) or no_device.WORDING in result.output:
        return True
    # Any exit code of the program's own will do: many end their help with 1.
    return result.code >= 0 and result.code not in _SHELL_CODES


def _hip_backends(binaries: Binaries, in_use: list[Path]) -> list[Path]:
    """The trace misses one that is loaded after the arguments are read, and one that fails to load."""
    found = []
    for folder in dict.fromkeys([binaries.folder, *(path.parent for path in in_use)]):
        on_host = binaries.toolchain.on_host(folder)
        for pattern in _HIP_BACKENDS:
            found += [folder / path.relative_to(on_host) for path in sorted(on_host.glob(pattern))[:1]]
    named = Path(os.environ.get("GGML_BACKEND_PATH", ""))
    if named.is_file():
        found.append(named.absolute())
    return found


def _needed_libraries(binaries: Binaries, files: list[Path], traced: list[Path]) -> list[Path]:
    """A back end whose libraries are missing is passed over in silence when it is loaded at run time."""
    linkage = loader.linkage(binaries, files)
    loaded = {path.name for path in traced}
    for missing in linkage.missing:
        # A back end need not be able to find libggml: the program that loads it has done so.
        if not (is_library(missing.needed_by) and missing.library in loaded):
            raise Failed(str(missing))
    if linkage.outdated:
        raise Failed(linkage.outdated[0])
    return linkage.found


def _check_symbols(binaries: Binaries, library: Path, loaded: list[Path]) -> None:
    """ggml drops a back end that does not load, in silence, and uses the CPU."""
    others = [binaries.toolchain.on_host(path) for path in loaded if path != library and "ggml" in path.name]
    for symbol in loader.undefined_symbols(binaries, library):
        if not any(exports(other, symbol) for other in others):
            raise Failed(f"{library.name} cannot be loaded, as nothing defines {symbol}")


def _check_relocated(request: SmokeRequest, loaded: list[Path]) -> None:
    for path in loaded:
        is_from_machine = path.name in request.runtime and path.parent != request.folder
        is_from_build = request.outside is not None and path.is_relative_to(request.outside)
        if is_from_machine or is_from_build:
            raise Failed(f"the package loads {path}, which is outside it")
