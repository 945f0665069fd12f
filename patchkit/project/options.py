"""The settings that commands share: each is the flag of the same name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

StrPath = str | os.PathLike[str]
STAGES = ("fetch", "patch", "scan", "preflight", "build", "smoke", "package")
SKIPPABLE = ("scan", "preflight")


@dataclass(frozen=True)
class Options:
    work_dir: StrPath | None = None
    source: str | None = None
    ref: str | None = None
    offline: bool = False
    variant: str | None = None
    rocm: str | None = None
    gpu_targets: Sequence[str] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    jobs: int | None = None
    only: str | None = None
    """The id of a matrix job."""
