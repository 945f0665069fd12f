"""What is known about the build that a tree is judged for."""

from dataclasses import dataclass, field
from pathlib import Path

from patchkit.syntax.cmake.defines import Defines, by_name


@dataclass(frozen=True)
class Setting:
    """None and empty stand for "not known"."""

    variant: str | None = None
    rocm: str | None = None
    gpu_targets: tuple[str, ...] = ()
    cmake: Defines = field(default_factory=dict)
    """Kept by name alone, without `:TYPE`."""
    preset: str = ""
    project: Path | None = None
    """The user's own project, which wraps the tree."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "cmake", by_name(self.cmake))
