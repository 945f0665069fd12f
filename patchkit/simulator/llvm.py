"""The LLVM tools that came with a build's HIP compiler."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.frontend import front_end_flags
from patchkit.errors import raise_if_disk_full
from patchkit.simulator.findings import Lack
from patchkit.support import process
from patchkit.support.cache import cache_root, digest
from patchkit.toolchain.model import Toolchain

# Older ones cannot link bitcode into an input that is itself IR.
_OLDEST_CLANG = 18
_NOT_FOUND = 127  # as a shell reports a missing program
_VERSION_HEADER = "hip/hip_version.h"
# AVX2, FMA and F16C: without them, half precision alone would make a simulation crawl.
FOR_THIS_CPU = ("-march=x86-64-v3", "-fPIC")


@dataclass(frozen=True)
class Llvm:
    toolchain: Toolchain
    folder: Path
    """Where the tools are, as the toolchain sees it."""
    hip_headers: Path
    """The folder that holds `hip/`, as the toolchain sees it."""
    identity: str
    """Changes when the compiler or ROCm's headers do."""

    def run(self, tool: str, arguments: Sequence[str | Path], cwd: Path, purpose: str) -> str:
        """`purpose` is a noun phrase for what the simulator lacks if the tool fails."""
        result = run_in(self.toolchain, [self.folder / tool, *arguments], cwd)
        if result.code == _NOT_FOUND:
            raise Lack(f"the LLVM tool {self.folder / tool}")
        if not result.ok:
            raise Lack(f"{purpose} ({tool}: {first_error(result)})")
        return result.output


def run_in(toolchain: Toolchain, argv: Sequence[str | Path], cwd: Path, *reach: Path) -> process.Completed:
    result = process.run(toolchain.command(argv, cwd, [cache_root(), *reach]))
    raise_if_disk_full(result.output)
    return result


def first_error(result: process.Completed) -> str:
    error = re.search(r"(?i)error: (.*)", result.output)
    if error:
        return error[1]
    return result.tail(1) or f"it {result.ending}"


def find_llvm(toolchain: Toolchain, command: CompileCommand) -> Llvm:
    compiler = front_end_flags(command)[0]
    said = run_in(toolchain, [compiler, "--version"], Path("/")).output
    version = re.search(r"clang version (\d+).*", said)
    folder = re.search(r"InstalledDir: (.*)", said)
    if not version or not folder:
        raise Lack(f"the compiler that made this build, {compiler}")
    if int(version[1]) < _OLDEST_CLANG:
        raise Lack(f"support for clang {version[1]} (it needs {_OLDEST_CLANG} or later)")
    headers = _hip_headers(toolchain, Path(folder[1]))
    hip_version = toolchain.on_host(headers / _VERSION_HEADER).read_text(errors="replace")
    return Llvm(toolchain, Path(folder[1]), headers, digest(version[0], folder[1], hip_version))


def _hip_headers(toolchain: Toolchain, tools: Path) -> Path:
    """For a mere folder of binaries, no ROCm was chosen. Then it is the one around the compiler."""
    prefixes = list(tools.parents)
    if toolchain.prefix:
        prefixes.insert(0, Path(toolchain.prefix))
    for prefix in prefixes:
        if toolchain.on_host(prefix / "include" / _VERSION_HEADER).is_file():
            return prefix / "include"
    raise Lack(f"HIP's headers, which are not in the ROCm of {tools}")
