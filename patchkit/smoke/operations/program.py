"""Compiles the program in native/ against a build's ggml, runs it, and reads its records."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from patchkit.build.compile_commands import read_commands
from patchkit.build.includes import flag_values
from patchkit.build.resources import cores
from patchkit.simulator.llvm import first_error
from patchkit.simulator.store import content_hash, stored
from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.programs import holds, is_library
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.startup import Startup
from patchkit.smoke.verdicts import Skipped
from patchkit.support.cache import cache_root, digest
from patchkit.support.parallel import in_parallel

_NATIVE = Path(__file__).parent / "native"
_OPTIMISED = ("values.cpp",)  # the rest only describes cases, and would take twice as long to compile
_NO_GPU = 3
LEAST_BOUND = 5e-5
"""Of the squared error, over the squared result. Beyond it, the CPU is asked again in a simpler way."""
_GGML_FUNCTION = b"\0ggml_backend_graph_compute\0"
_NEEDED_BY_STATIC_GGML = re.compile(r"lib(amdhip|hipblas|rocblas|cuda|cublas|nccl|rccl|gomp|omp|\w*blas)")


class Mode(StrEnum):
    CLAIMS = "claims"
    """Asks the back end which cases it supports."""
    DISPATCH = "dispatch"
    """Also runs each of those three times on the simulator, with launches checked and not executed."""
    VALUES = "values"
    """Runs the chosen cases on the CPU and on the GPU, and compares them."""
    REPLAYED = "replayed"
    """The same, with the GPU's third run, which replays a captured graph."""
    REFERENCE = "reference"
    """Runs the chosen cases on the CPU alone."""


@dataclass(frozen=True)
class Record:
    number: int
    operation: str
    description: str
    work: float
    outcome: str
    """`claimed`, `unclaimed`, `computed` or `compared`; or the step that crashed: `build`, `cpu` or `gpu`."""
    detail: str
    """The launches, the errors, or how it ended and its last output."""

    @cached_property
    def parameters(self) -> dict[str, str]:
        return dict(word.split("=", 1) for word in self.description.split())

    @cached_property
    def errors(self) -> list[float]:
        """Against the CPU; and, where that one is large, against the CPU with contiguous floats and nothing fused."""
        return [float(word) for word in self.detail.partition("\n")[0].split()]

    @property
    def error_in_step(self) -> float:
        """Against the CPU, with the simulator's blocks in step. NaN where that was not tried."""
        return float(self.detail.partition("\n")[2] or "nan")

    @cached_property
    def launches(self) -> dict[int, tuple[int, int]]:
        """By the kernel's number, the most threads and dynamic local memory that a block was given."""
        rows = [map(int, word.split(":")) for word in self.detail.split()]
        return {kernel: (threads, local_bytes) for kernel, threads, local_bytes in rows}


class Program:
    def __init__(self, request: SmokeRequest, binaries: Binaries, startup: Startup) -> None:
        """Raises Skipped where it cannot be made for these binaries."""
        self._folder = binaries.scratch / "operations"
        self._case = " ".join(request.case)
        self._records = self._folder / "records"
        self._libraries = _libraries(request, binaries, startup)
        headers = ggml_headers(request)
        shutil.copytree(_NATIVE, self._folder, dirs_exist_ok=True)
        self._tools = Binaries(binaries.folder, self._folder, binaries.toolchain, reach=(cache_root(), headers))
        sources = sorted(self._folder.glob("*.cpp"))
        objects = dict(in_parallel(lambda source: self._compile(source, headers), sources, cores()))
        folders = dict.fromkeys(f"-Wl,-rpath,{path.parent}" for path in self._libraries if is_library(path))
        libraries = ["-Wl,--start-group", *map(str, self._libraries), "-Wl,--end-group", "-Wl,--allow-shlib-undefined"]
        self._run_compiler([*map(objects.__getitem__, sources), *libraries, *folders, "-ldl", "-pthread", "-o", "run"])

    def _compile(self, source: Path, headers: Path) -> Path:
        flags = ["-std=c++20", "-w", "-O2" if source.name in _OPTIMISED else "-O0"]
        own = content_hash([source, *self._folder.glob("*.h")])
        key = digest(self._compiler_version, flags, own, content_hash(headers.glob("*.h")))
        return stored(f"{key}.o", lambda made: self._run_compiler([*flags, f"-I{headers}", "-c", source, "-o", made]))

    @cached_property
    def _compiler_version(self) -> str:
        return self._tools.run(["c++", "--version"]).output

    def _run_compiler(self, arguments: Sequence[str | Path]) -> None:
        result = self._tools.run(["c++", *arguments])
        if not result.ok:
            raise Skipped(f"patchkit's program cannot be built against this ggml: {first_error(result)}")

    def run(self, binaries: Binaries, mode: Mode, numbers: Iterable[int] | None = None) -> list[Record]:
        """`numbers` choose among the cases."""
        self._records.unlink(missing_ok=True)
        argv: list[str | Path] = [self._folder / "run", mode, self._libraries[0].parent, self._records]
        if numbers is not None:
            argv.append(self._folder / "chosen")
            (self._folder / "chosen").write_text(" ".join(map(str, numbers)))
        settings = {
            "PATCHKIT_CASE": self._case,
            "PATCHKIT_DOUBTFUL_ERROR": str(LEAST_BOUND),
            "OMP_NUM_THREADS": "1",  # the program forks, which OpenMP's threads would not survive
        }
        result = binaries.with_env(settings).run(argv)
        if result.code == _NO_GPU:
            raise Skipped("ggml finds no GPU")
        if result.timed_out:
            raise tool_failed("the operations program", result)
        if not result.ok:  # before any case, so it says nothing of the kernels
            raise Skipped(str(tool_failed("the operations program", result)))
        rows = [line.split("\t") for line in self._records.read_text(errors="replace").split("\n")[:-1]]
        return [
            Record(int(number), operation, description, float(work), outcome, detail.replace("\x1f", "\n"))
            for number, operation, description, work, outcome, detail in rows
        ]

    def run_for(self, seconds: float, binaries: Binaries, mode: Mode, numbers: Iterable[int]) -> list[Record]:
        """The cases run in the order given, and those that are left when the time is up have no record."""
        limited = replace(binaries, timeout=seconds + binaries.timeout)
        return self.run(limited.with_env({"PATCHKIT_SECONDS": f"{seconds:.0f}"}), mode, numbers)

    def catalogue(self) -> str:
        """What the simulator wrote in a dispatch pass."""
        return self._records.with_suffix(".catalogue").read_text()

    def operations(self) -> list[str]:
        """All that the library has. After any run."""
        return self._records.with_suffix(".operations").read_text().split()


def ggml_headers(request: SmokeRequest) -> Path:
    folders = [request.folder.parent / "include"]
    if request.compile_commands:
        commands = [command for command in read_commands(request.compile_commands) if command.file.name == "ggml.c"]
        folders[:0] = [path for command in commands for path in (*flag_values(command, ("-I",)), command.file.parent)]
    for folder in folders:
        if (folder / "ggml-backend.h").is_file():
            return folder.resolve()
    raise Skipped("ggml's headers were not found, by a compile_commands.json or in the `include` folder beside `bin`")


def _libraries(request: SmokeRequest, binaries: Binaries, startup: Startup) -> list[Path]:
    """Some projects link ggml into a library of their own, and some into each program."""
    shared = [path for path in startup.own if is_library(path) and not path.name.startswith("libggml-cpu-")]
    on_host = binaries.toolchain.on_host
    if any(holds(on_host(path), _GGML_FUNCTION) for path in shared):
        return [path for path in shared if path.name.startswith("libggml")] or shared
    built = sorted(request.compile_commands.parent.rglob("lib*.a")) if request.compile_commands else []
    archives = [path for path in built if path.name.startswith("libggml")]
    archives = archives or [path for path in built if holds(path, _GGML_FUNCTION)]
    if not archives:
        raise Skipped("the binaries have no ggml library to link with")
    return [*archives, *(path for path in startup.loaded if _NEEDED_BY_STATIC_GGML.match(path.name))]
