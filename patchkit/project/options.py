"""The settings that commands share: each is the flag of the same name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

StrPath = str | os.PathLike[str]
Item = TypeVar("Item", bound=StrPath)
STAGES = ("fetch", "patch", "scan", "preflight", "build", "smoke", "package")
SKIPPABLE = ("scan", "preflight")


def as_list(given: Item | Iterable[Item]) -> list[Item]:
    """Wherever the API takes a list, a lone string or path stands for a list of one."""
    if isinstance(given, str | os.PathLike):
        return [cast(Item, given)]
    return list(given)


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
