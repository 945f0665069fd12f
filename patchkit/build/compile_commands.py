"""Reads a compile_commands.json."""

import json
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.syntax.languages import is_gpu_source

_TARGET_FLAG = re.compile(r"--(?:offload-arch|amdgpu-target|cuda-gpu-arch)=(.*)")


@dataclass(frozen=True)
class CompileCommand:
    file: Path
    directory: Path
    argv: tuple[str, ...]

    @property
    def is_hip(self) -> bool:
        if "-xhip" in self.argv or ("-x", "hip") in pairwise(self.argv):
            return True
        # The first word may be a launcher such as ccache.
        return any(Path(word).name == "hipcc" for word in self.argv[:2])

    @property
    def gpu_targets(self) -> set[str]:
        targets: set[str] = set()
        for word in self.argv:
            if flag := _TARGET_FLAG.fullmatch(word):
                targets.update(flag[1].split(","))
        return targets

    def without_targets(self) -> list[str]:
        return [word for word in self.argv if not _TARGET_FLAG.fullmatch(word)]


def _split(command: str, seen: dict[str, list[str]]) -> list[str]:
    """shlex is slow, and hundreds of commands differ only after their -o."""
    flags, mark, rest = command.rpartition(" -o ")
    try:
        if flags not in seen:
            seen[flags] = shlex.split(flags)
        return seen[flags] + shlex.split(mark + rest)
    except ValueError:
        return shlex.split(command)  # that -o was inside quotes


def _read(path: Path, is_wanted: Callable[[str], bool]) -> list[CompileCommand]:
    hint = "Configure with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON."
    seen: dict[str, list[str]] = {}
    commands = []
    try:
        for entry in json.loads(path.read_bytes()):
            if is_wanted(entry["file"]):
                directory = Path(entry["directory"])
                argv = entry.get("arguments") or _split(entry["command"], seen)
                commands.append(
                    CompileCommand(Path(os.path.normpath(directory / entry["file"])), directory, tuple(argv))
                )
    except (FileNotFoundError, IsADirectoryError) as error:
        raise UsageError(f"{path}: {error.strerror}", hint) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{path}: not a compilation database", hint) from None
    return commands


def read_commands(path: Path) -> list[CompileCommand]:
    return _read(path, lambda file: True)


def read_gpu_commands(path: Path) -> list[CompileCommand]:
    """The commands for .cu and .hip files."""
    return _read(path, is_gpu_source)
