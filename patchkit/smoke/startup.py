"""Starts the tools, and learns from the dynamic loader which files they really use, behind any wrapper."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from patchkit.smoke.binaries import PERPLEXITY, QUANTIZE, Binaries, Failed, tool_failed

_TRIES = 3


@dataclass(frozen=True)
class Startup:
    offered: tuple[str, ...]
    """The types that llama-quantize lists."""
    flags: str
    """llama-perplexity's help."""
    loaded: tuple[Path, ...]
    """The program and its libraries, as the tools see their paths."""

    def library(self, *stems: str) -> Path | None:
        return next((path for stem in stems for path in self.loaded if path.name.startswith(f"lib{stem}.so")), None)


def _help(binaries: Binaries, name: str, sign: str, env: dict[str, str]) -> str:
    for _ in range(_TRIES):
        result = binaries.run([binaries.tool(name), "--help"], env)
        # llama-quantize ends its help with exit code 1.
        if result.timed_out or result.code not in (0, 1):
            break
        if re.search(sign, result.output):
            return result.output
    raise tool_failed(name, result) if not result.ok else Failed(f"{name} exits with 0, but prints no usage")


def start_tools(binaries: Binaries) -> Startup:
    types = _help(binaries, QUANTIZE, r"\d+ +or +\w+ *:", {})
    trace = binaries.scratch / "loader"
    flags = _help(binaries, PERPLEXITY, "--kl-divergence-base", {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(trace)})
    traces = "".join(path.read_text(errors="replace") for path in sorted(binaries.scratch.glob("loader.*")))
    names = re.findall(r"(?m)(?:calling init|initialize program): (/.*)$", traces)
    loaded = dict.fromkeys(Path(os.path.normpath(name)) for name in [*names, str(binaries.tool(PERPLEXITY))])
    return Startup(tuple(re.findall(r"(?m)^ *\d+ +or +(\w+) *:", types)), flags, tuple(loaded))


def is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def own_programs(folder: Path) -> list[Path]:
    """llama.cpp's programs and libraries, in a folder that may hold others too."""
    found = (
        path for pattern in ("llama-*", "test-*", "libggml*.so*", "libllama*.so*") for path in folder.glob(pattern)
    )
    return sorted({path.resolve() for path in found if is_elf(path)})


def check_libraries(binaries: Binaries, startup: Startup) -> str:
    """A back end whose libraries are missing is passed over in silence when it is loaded at run time."""
    programs = own_programs(binaries.folder)
    env = {}
    if not is_elf(binaries.tool(PERPLEXITY)):  # a wrapper may set the search path
        env["LD_LIBRARY_PATH"] = ":".join(dict.fromkeys(str(path.parent) for path in startup.loaded))
    # With one file alone, ldd does not say which it is reporting on.
    listing = binaries.run(["ldd", *programs, *programs[:1]], env).output if programs else ""
    for name, rows in re.findall(r"(?m)^(\S.*):\n((?:\t.*\n)*)", listing):
        if missing := re.findall(r"\t(\S+) => not found", rows):
            raise Failed(f"{Path(name).name} needs {', '.join(missing)}, which cannot be found")
    if outdated := re.search(r"(?m)^.*version `\S+' not found.*", listing):
        raise Failed(outdated[0])
    return f"{QUANTIZE} and {PERPLEXITY} start, and the libraries of {max(len(programs), 2)} files resolve"
