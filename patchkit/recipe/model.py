"""A recipe, once it has been read and checked."""

from dataclasses import dataclass, field
from pathlib import Path

from patchkit.ggml.setting import Setting
from patchkit.recipe.build import Build
from patchkit.recipe.files import Files
from patchkit.recipe.smoke import Smoke
from patchkit.recipe.source import Source
from patchkit.recipe.waiver import Waiver

FORMAT = 1


@dataclass(frozen=True)
class Job:
    """A build with a name: one cell of a matrix, or what a single run makes."""

    id: str
    """Empty outside a matrix."""
    build: Build
    fixed: frozenset[str] = frozenset()
    """The keys that the matrix sets, and that a flag may therefore not contradict."""
    targets_from: str = ""
    """Where the GPU targets came from, for the output."""
    rocm: str | None = None
    """The version to judge patches by, where one is known."""

    @property
    def setting(self) -> Setting:
        build = self.build
        return Setting(build.variant, self.rocm, build.gpu_targets, build.cmake, build.preset, build.project)


@dataclass(frozen=True)
class Recipe:
    path: Path
    name: str
    source: Source
    patches: tuple[Path, ...] = ()
    build: Build | None = None
    matrix: tuple[Job, ...] = ()
    smoke: Smoke = field(default_factory=Smoke)
    waivers: tuple[Waiver, ...] = ()
    files: Files = field(default_factory=Files)
