"""What a suite is given, and what it must offer."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from patchkit.results import CheckKind, Status
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.ggml_types import GgmlType
from patchkit.smoke.gpus import EXECUTION, Gpu
from patchkit.smoke.memory import Memory, memory_of
from patchkit.smoke.programs import elf_files, holds
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.startup import Startup
from patchkit.smoke.verdicts import Failed, Outcome, Skipped, Verdicts

_COMMONEST_TYPES = ("q8_0", "q4_0", "q4_K")


class Suite(Protocol):
    """A suite is made for every smoke test. One that does not fit the binaries checks nothing."""

    def check_cpu(self) -> None:
        """Called once, first."""

    def check_gpu(self, gpu: Gpu) -> None:
        """Called for this machine's GPU, and then for each simulated one."""


@dataclass(frozen=True)
class Subject:
    """Binaries that have passed the common check of their start-up."""

    request: SmokeRequest
    binaries: Binaries
    types: Mapping[int, GgmlType]
    """By id, as the built library reports them. Empty for static binaries."""
    verdicts: Verdicts
    startup: Startup

    @cached_property
    def memory(self) -> Memory:
        """For what runs the programs. It is first asked for once they are built."""
        return memory_of(self.request, elf_files(self.request.folder))

    @property
    def type_names(self) -> dict[int, str]:
        return {number: kind.name for number, kind in self.types.items()}

    @property
    def uses_ggml(self) -> bool:
        on_host = self.binaries.toolchain.on_host
        return any(holds(on_host(path), b"ggml_backend_graph_compute") for path in self.startup.own)

    @property
    def types_under_test(self) -> set[int]:
        """The ids of those that were asked for; with none asked for, a fork's own and the commonest."""
        wanted = self.request.wanted
        names = [re.sub(r"_(S|M|L)$", "", name.upper()) for name in (*wanted.types, *wanted.kv_cache)]
        names += [name.upper() for name in (*wanted.types, *wanted.kv_cache)]
        names += [f"{name}_0" for name in names]
        found = set()
        for kind in self.types.values():
            is_default = not wanted.types and (kind.name in _COMMONEST_TYPES or kind.is_of_a_fork)
            if kind.is_quantized and (is_default or kind.name.upper() in names or "ALL" in names):
                found.add(kind.id)
        return found

    @contextmanager
    def gpu_check(self, kind: CheckKind, name: str, simulated: str) -> Iterator[Outcome]:
        """A check that --require-gpu demands of the real card. A simulated one cannot stand in for it."""
        with self.verdicts.check(kind, name, simulated) as outcome:
            try:
                yield outcome
            except Skipped as reason:
                if self.request.require_gpu and not simulated:
                    raise Failed(f"{reason}, and --require-gpu was given") from None
                raise

    @contextmanager
    def execution_check(self, simulated: str) -> Iterator[Outcome]:
        """Whether the GPU was used at all. Each GPU gets this check once, from the first suite that can tell."""
        with self.gpu_check(CheckKind.GPU_EXECUTION, EXECUTION, simulated) as outcome:
            yield outcome
            if self.request.launcher and not simulated:
                outcome.detail += f", under {os.path.basename(self.request.launcher[0])}"

    def execution(self, gpu: Gpu) -> Status | None:
        """How that check ended. None if it has not been made."""
        for check in self.verdicts.checks:
            if check.kind == CheckKind.GPU_EXECUTION and check.simulated == gpu.simulated:
                return check.status
        return None
