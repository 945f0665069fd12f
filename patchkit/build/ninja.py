"""Asks Ninja what a build folder can make, and reads its log."""

import re
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.support import process
from patchkit.syntax.languages import is_c_file

STATUS_FORMAT = "[%f/%t] "
STATUS = re.compile(r"\[(\d+)/(\d+)\] (.*)")
_OUTPUT_IN_DESCRIPTION = re.compile(r"(?:Building \w+ object|Linking \w+ (?:executable|\w+ library|\w+ module)) (.*)")
_FILE_IN_DRAWING = re.compile(r'(?m)^"\w+" \[label="(.*)"\]$')


@dataclass(frozen=True)
class Graph:
    rules: dict[str, str]
    """The name of the rule that makes each output. CMake's names tell the kind."""

    @property
    def targets(self) -> list[str]:
        return sorted(name for name, rule in self.rules.items() if rule == "phony" and re.fullmatch(r"[\w.+-]+", name))

    @property
    def programs(self) -> dict[str, str]:
        """Their paths, by name."""
        return {Path(path).name: path for path, rule in self.rules.items() if "_EXECUTABLE_LINKER" in rule}

    @property
    def binaries(self) -> list[str]:
        """The programs and shared libraries, with the links that name their versions."""
        kinds = re.compile(r"_(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)_LINKER|^CMAKE_SYMLINK")
        return [path for path, rule in self.rules.items() if kinds.search(rule)]


@dataclass(frozen=True)
class LogEntry:
    """Times are seconds since that run of Ninja started."""

    start: float
    end: float
    stamp: str
    """The output's modification time, which tells one run's entry from another's."""

    @property
    def seconds(self) -> float:
        return self.end - self.start


def read_graph(built: BuildFolder) -> Graph:
    listing = process.run(built.command(["ninja", "-t", "targets", "all"])).output
    return Graph(dict(re.findall(r"(?m)^(.+): (\S+)$", listing)))


def pending_outputs(built: BuildFolder, targets: list[str]) -> list[str]:
    """The objects and binaries that Ninja would make."""
    listing = process.run(built.command(["ninja", "-n", *targets])).output
    return _OUTPUT_IN_DESCRIPTION.findall(listing)


def generated_sources(built: BuildFolder, graph: Graph, targets: list[str]) -> list[str]:
    """Those that `targets` need, and that a script makes with nothing to compile first."""
    drawing = process.run(built.command(["ninja", "-t", "graph", *targets])).output
    needed = [path for path in _FILE_IN_DRAWING.findall(drawing) if is_c_file(path)]
    generated = [path for path in needed if graph.rules.get(path) == "CUSTOM_COMMAND"]
    return [path for path in generated if not pending_outputs(built, [path])]


def read_log(folder: Path) -> dict[str, LogEntry]:
    """The last entry of each output."""
    try:
        text = (folder / ".ninja_log").read_text(errors="surrogateescape")
    except FileNotFoundError:
        return {}
    entries = {}
    for start, end, stamp, output in re.findall(r"(?m)^(\d+)\t(\d+)\t(\d+)\t(.+)\t\w+$", text):
        entries[output] = LogEntry(int(start) / 1000, int(end) / 1000, stamp)
    return entries
