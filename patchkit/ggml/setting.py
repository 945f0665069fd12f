"""What is known about the build that a tree is judged for."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Setting:
    """None and empty stand for "not known"."""

    variant: str | None = None
    rocm: str | None = None
    gpu_targets: tuple[str, ...] = ()
    cmake: Mapping[str, str] = field(default_factory=dict)
