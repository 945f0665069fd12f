"""The note of what a build folder was last set up for."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.support.cache import digest
from patchkit.support.records import read_cached, write_record
from patchkit.toolchain.model import Toolchain

_FILE = "patchkit-configured.json"
_READ_BY_BUILD_TOOLS = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "HIPFLAGS", "LDFLAGS")


@dataclass(frozen=True)
class Stamp:
    key: str
    toolchain: dict[str, str]
    unused: list[str] = field(default_factory=list)
    """The variables that CMake was given and did not use."""
    commands_done: int = 0
    """How many of the recipe's `commands` have succeeded."""


def stamp_key(toolchain: Toolchain, *inputs: object) -> str:
    inherited = [os.environ.get(name) for name in _READ_BY_BUILD_TOOLS]
    return digest(toolchain.location, toolchain.rocm, toolchain.hip, toolchain.gpu_compiler, inherited, inputs)


def read_stamp(folder: Path) -> Stamp | None:
    return read_cached(folder / _FILE, Stamp)


def write_stamp(folder: Path, stamp: Stamp) -> None:
    write_record(folder / _FILE, stamp)


def remove_stamp(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)
