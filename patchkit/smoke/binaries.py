"""A folder of binaries, and how to start them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchkit.errors import raise_if_disk_full
from patchkit.faults.diagnosis import diagnose_run
from patchkit.smoke.aborts import read_abort
from patchkit.smoke.request import DEFAULT_TIMEOUT
from patchkit.smoke.verdicts import CrashWithoutGpu, Failed
from patchkit.support import process
from patchkit.toolchain.model import Toolchain

NO_BACK_END = "failed to initialize"
"""A GPU build says this of its back end on every run without a card, and goes on with the CPU."""
_FOUND_NO_GPU = re.compile(f"{NO_BACK_END} (ROCm|CUDA)")  # llama.cpp says the same of its context
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
_HIDDEN_FLAGS = ("LLAMA_ARG_", "LLAMA_API_KEY")  # llama.cpp reads these variables as if they were flags
_TELLING = re.compile(r"(?i)error|fail|assert|unsupported|invalid|not found")
_LOG_PREFIX = re.compile(r"^[\d.]+ [A-Z] ")
_LONGEST_QUOTE = 300


@dataclass(frozen=True)
class Binaries:
    folder: Path
    scratch: Path
    toolchain: Toolchain = field(default_factory=Toolchain)
    timeout: float = DEFAULT_TIMEOUT
    env: Mapping[str, str] = field(default_factory=dict)
    cpu_env: Mapping[str, str] = field(default_factory=dict)
    """What a run on the CPU needs besides."""
    cpu_sees_a_card: bool = False
    """Then ggml hands it the large batches, even of layers that are not offloaded."""
    launcher: tuple[str, ...] = ()
    reach: tuple[Path, ...] = ()
    """Folders that a tool needs besides its own."""

    def with_env(self, env: Mapping[str, str]) -> "Binaries":
        return replace(self, env={**self.env, **env})

    def finding(self, libraries: Sequence[Path]) -> "Binaries":
        """With the folders of these libraries on the loader's search path."""
        folders = dict.fromkeys(str(library.parent) for library in libraries)
        return self.with_env({"LD_LIBRARY_PATH": ":".join(folders)})

    def on_cpu(self) -> "Binaries":
        if self.cpu_sees_a_card:
            return self.with_env(self.cpu_env)
        return self.with_env({**_NO_GPU, **self.cpu_env})

    def command(self, argv: Sequence[str | Path], cwd: Path | None = None) -> process.Command:
        """The variables are set inside the toolchain, so that those for the loader reach only the tool."""
        starter = ["env"]
        for name in os.environ:
            if name.startswith(_HIDDEN_FLAGS):
                starter += ["-u", name]
        starter.append("GGML_NO_BACKTRACE=1")  # a backtrace would attach a debugger to each crash
        starter += [f"{name}={value}" for name, value in self.env.items()]
        starter += ["sh", "-c", 'exec "$@"', "sh"]  # env would take a path with `=` in it for a variable
        reach = [self.folder, self.scratch, *self.reach]
        return self.toolchain.command([*starter, *self.launcher, *argv], cwd or self.scratch, reach)

    def run(self, argv: Sequence[str | Path], cwd: Path | None = None) -> process.Completed:
        result = process.run(self.command(argv, cwd), self.timeout)
        raise_if_disk_full(result.output)
        return result


def tool_failed(name: str, result: process.Completed) -> Failed:
    abort = read_abort(result.output) if result.killed_by else None
    reason = f"{name} {result.ending}: {_telling_line(result.output)}"
    diagnosis = diagnose_run(result.output)
    if diagnosis:
        failure = Failed(f"{reason} ({diagnosis.cause}. {diagnosis.cure})")
    elif result.killed_by and _FOUND_NO_GPU.search(result.output):
        hint = "It found no GPU. If it cannot run without one, patch it so that it can: the CPU is the reference."
        failure = CrashWithoutGpu(f"{reason} ({hint})")
    else:
        failure = Failed(reason)
    failure.abort = abort
    return failure


def _telling_line(output: str) -> str:
    """The first line that sounds like a cause, or else the last."""
    lines = [_LOG_PREFIX.sub("", line.strip())[:_LONGEST_QUOTE] for line in output.splitlines() if line.strip()]
    if not lines:
        return "it printed nothing"
    # ggml logs through a queue, so its bare line for a failed call often comes before the one that says which error.
    for line in sorted(lines, key=lambda line: line.endswith((": ROCm error", ": CUDA error"))):
        if _TELLING.search(line) and NO_BACK_END not in line:
            return line
    return lines[-1]
