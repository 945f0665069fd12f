"""Asks the dynamic loader which libraries a file needs, and which a run really loaded."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.smoke.binaries import Binaries

_FILE = re.compile(r"(\S.*):")
_FOUND = re.compile(r"\t(\S+) => (/.*) \(0x\w+\)")
_MISSING = re.compile(r"\t(\S+) => not found")
_OUTDATED = re.compile(r".*version `\S+' not found.*")
_INITIALISED = re.compile(r"(?m)(?:calling init|initialize program): (/.*)$")


@dataclass(frozen=True)
class Missing:
    library: str
    needed_by: Path

    def __str__(self) -> str:
        return f"{self.needed_by.name} needs {self.library}, which cannot be found"


@dataclass
class Linkage:
    """Paths are as the tools see them."""

    found: list[Path] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    """The loader's words about each library that is there, but is too old."""


def linkage(binaries: Binaries, files: Sequence[Path]) -> Linkage:
    result = Linkage()
    if not files:
        return result
    current = files[0]  # with one file alone, ldd does not name it
    for line in binaries.run(["ldd", *files]).output.splitlines():
        if found := _FOUND.fullmatch(line):
            result.found.append(Path(os.path.normpath(found[2])))
        elif missing := _MISSING.fullmatch(line):
            result.missing.append(Missing(missing[1], current))
        elif _OUTDATED.fullmatch(line):
            result.outdated.append(line)
        elif heading := _FILE.fullmatch(line):
            current = Path(heading[1])
    return result


def undefined_symbols(binaries: Binaries, library: Path) -> list[str]:
    """Those that neither it nor the libraries that it names define."""
    return re.findall(r"(?m)^undefined symbol: (\w+)", binaries.run(["ldd", "-r", library]).output)


def tracing(binaries: Binaries) -> Binaries:
    """Each process that is started from these leaves a trace, so a wrapper script hides nothing."""
    return binaries.with_env({"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(binaries.scratch / "loader")})


def traced_files(binaries: Binaries) -> list[Path]:
    """The programs and libraries that those processes initialised."""
    files = []
    for trace in sorted(binaries.scratch.glob("loader.*")):
        for name in _INITIALISED.findall(trace.read_text(errors="replace")):
            files.append(Path(os.path.normpath(name)))
    return list(dict.fromkeys(files))
