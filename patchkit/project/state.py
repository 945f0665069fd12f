"""`patchkit-work.json`: what patchkit has written into a work folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from patchkit.source.snapshot import Stamp

MARKER = "patchkit-work.json"


class Times(NamedTuple):
    """Enough to tell, without reading it, that a file is unchanged. No tool can set ctime back."""

    size: int = 0
    mtime: int = 0
    ctime: int = 0


def times_of(path: Path) -> Times:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return Times()
    return Times(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class FileRecord(NamedTuple):
    mode: int
    id: str
    size: int = 0
    mtime: int = 0
    ctime: int = 0

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.mode, self.id)

    @property
    def times(self) -> Times:
        return Times(self.size, self.mtime, self.ctime)


@dataclass(frozen=True)
class BuildRecord:
    variant: str
    gpu_targets: tuple[str, ...]
    toolchain: dict[str, str]
    matrix_id: str
    tree: str
    """A digest of `src` as it was built."""
    needs_verdict: bool = False
    """False for a build of 0.1.0, which was in use as soon as it had compiled."""


@dataclass(frozen=True)
class Failure:
    date: float
    message: str


@dataclass
class WorkState:
    format: Literal[1]
    files: dict[str, FileRecord] = field(default_factory=dict)
    """What was written to `src`."""
    pending: dict[str, list[Stamp | None]] = field(default_factory=dict)
    """What an unfinished write may have left at each path; None for no file."""
    builds: dict[str, BuildRecord] = field(default_factory=dict)
    """The finished ones by their folder's name, oldest first."""
    packages: dict[str, Times] = field(default_factory=dict)
    """What was written to `dist`."""
    failures: dict[str, Failure] = field(default_factory=dict)
    """By the name of each build whose last `apply` failed."""
