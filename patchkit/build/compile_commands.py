"""Reads a compile_commands.json."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import UsageError

_TARGET_FLAG = re.compile(r"--(?:offload-arch|amdgpu-target|cuda-gpu-arch)=(.*)")


@dataclass(frozen=True)
class CompileCommand:
    file: Path
    directory: Path
    argv: tuple[str, ...]

    @property
    def is_hip(self) -> bool:
        names_language = "-xhip" in self.argv or ("-x", "hip") in zip(self.argv, self.argv[1:], strict=False)
        return names_language or any(Path(word).name == "hipcc" for word in self.argv[:2])

    @property
    def gpu_targets(self) -> set[str]:
        return {name for word in self.argv if (flag := _TARGET_FLAG.fullmatch(word)) for name in flag[1].split(",")}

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
        return shlex.split(command)


def read_gpu_commands(path: Path) -> list[CompileCommand]:
    """The commands for .cu and .hip files."""
    seen: dict[str, list[str]] = {}
    try:
        return [
            CompileCommand(
                Path(os.path.normpath(Path(entry["directory"], entry["file"]))),
                Path(entry["directory"]),
                tuple(entry.get("arguments") or _split(entry["command"], seen)),
            )
            for entry in json.loads(path.read_bytes())
            if entry["file"].endswith((".cu", ".hip"))
        ]
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError, AttributeError) as error:
        problem = error.strerror if isinstance(error, OSError) else "not a compilation database"
        raise UsageError(f"{path}: {problem}", "Configure with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON.") from None
