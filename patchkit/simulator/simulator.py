"""Attaches a simulated card to runs of one build's binaries."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.resources import cores
from patchkit.events import Recorder
from patchkit.ggml.gpus import INTEGRATED
from patchkit.simulator.card import Card, can_simulate
from patchkit.simulator.catalogue import Symbol, read_catalogue
from patchkit.simulator.findings import Findings, Lack
from patchkit.simulator.ir.translate import NotDefined
from patchkit.simulator.kernels import KernelCompiler
from patchkit.simulator.llvm import find_llvm
from patchkit.simulator.runtime import build_runtime
from patchkit.simulator.server import Server
from patchkit.simulator.sources import DoesNotCompile, Sources
from patchkit.simulator.traits import Traits, kernel_traits
from patchkit.support.parallel import in_parallel
from patchkit.toolchain.model import Toolchain

IN_STEP = {"PATCHKIT_SIMULATOR_IN_STEP": "1"}
"""With these variables besides, each grid that fits on the card runs with all its waves in step."""


@dataclass
class Run:
    env: dict[str, str]
    """A program that is started in the toolchain with these variables finds the simulated card, and no other."""
    labelled: Mapping[str, Findings] = field(default_factory=dict)
    """Whole once the card is detached. A program that knows of the simulator may label what it does."""

    @property
    def findings(self) -> Findings:
        return self.labelled.get("", Findings())


class Simulator:
    """One serves all the targets and runs of a build, from any thread."""

    def __init__(self, toolchain: Toolchain, compile_commands: Path, binaries: Path, recorder: Recorder) -> None:
        self._toolchain, self._compile_commands, self._binaries = toolchain, compile_commands, binaries
        self._recorder = recorder
        self._lock = threading.Lock()
        self._compiler: KernelCompiler | None = None

    @contextmanager
    def attach(self, card: Card) -> Iterator[Run]:
        """Raises Lack where nothing can be simulated. A program is ended at its first fault or lack."""
        if not can_simulate(card.target):
            raise Lack(f"the target {card.target}")
        compiler = self._kernel_compiler()
        server = Server(compiler, card)
        with tempfile.TemporaryDirectory(prefix="patchkit-simulator-") as folder:
            run = Run({"LD_PRELOAD": _preload(compiler.runtime.libraries, Path(folder)), **_settings(card, folder)})
            with server.listening(Path(folder)):
                yield run
        run.labelled = dict(server.findings)

    def prepare(self, kernels: Sequence[Symbol], target: str) -> None:
        """Compiles them on all cores. A run would ask for one at a time, and it is the run that meets any trouble."""
        compiler = self._kernel_compiler()

        def compile_kernel(kernel: Symbol) -> None:
            with suppress(Lack, DoesNotCompile, NotDefined):
                compiler.library(kernel, target)

        # One kernel of each source goes first, so that no core waits for the front end on another.
        firsts = {id(kernel.siblings): kernel for kernel in kernels}.values()
        ordered = dict.fromkeys([*firsts, *kernels])
        for done, (kernel, _) in enumerate(in_parallel(compile_kernel, ordered, cores()), 1):
            self._recorder.listener.progress(done, len(ordered), f"{kernel.template} for {target}")

    def traits(self, kernels: Sequence[Symbol], target: str) -> dict[str, Traits]:
        """By the kernel's symbol. It needs the front end's work on each of their sources."""
        compiler = self._kernel_compiler()

        def of_source(siblings: tuple[str, ...]) -> dict[str, Traits]:
            try:
                return kernel_traits(compiler.llvm, compiler.sources, compiler.sources.unit(siblings, target))
            except (Lack, DoesNotCompile):  # a run of the kernel reports it
                return {}

        sources = list({id(kernel.siblings): kernel.siblings for kernel in kernels}.values())
        return {name: one for _, found in in_parallel(of_source, sources, cores()) for name, one in found.items()}

    def catalogue(self, text: str) -> list[Symbol]:
        return read_catalogue(text, self._kernel_compiler().names)

    @property
    def sources(self) -> Sources:
        return self._kernel_compiler().sources

    def _kernel_compiler(self) -> KernelCompiler:
        with self._lock:
            if self._compiler is None:
                commands = [command for command in read_gpu_commands(self._compile_commands) if command.is_hip]
                if not commands:
                    raise Lack(f"the commands of this build's HIP sources, which are not in {self._compile_commands}")
                llvm = find_llvm(self._toolchain, commands[0])
                sources = Sources(llvm, commands, self._recorder)
                self._compiler = KernelCompiler(llvm, build_runtime(llvm, self._binaries), sources)
            return self._compiler


def _preload(libraries: tuple[Path, ...], folder: Path) -> str:
    """LD_PRELOAD cannot quote a space or a colon, and the cache's path may have one. So it names links."""
    if re.search(r"[\s:]", str(folder)):
        raise Lack(f"a temporary folder with no space or colon in its path (TMPDIR gives {folder.parent})")
    for library in libraries:
        (folder / library.name).symlink_to(library)
    return os.pathsep.join(str(folder / library.name) for library in libraries)


def _settings(card: Card, folder: str) -> dict[str, str]:
    settings = {
        "FOLDER": folder,
        "TARGET": card.chip,
        "WAVE_SIZE": card.wave_size,
        "DEVICES": card.devices,
        "PEER_ACCESS": int(card.peer_access),
        "INTEGRATED": int(card.chip in INTEGRATED),
        "PATIENCE": card.patience,
        "WORKERS": cores(),
    }
    return {f"PATCHKIT_SIMULATOR_{name}": str(value) for name, value in settings.items()}
