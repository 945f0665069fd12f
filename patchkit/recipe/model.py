"""A recipe, once it has been read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.recipe.source import Source

FORMAT = 1


@dataclass(frozen=True)
class Build:
    variant: str = "hipblas"
    gpu_targets: tuple[str, ...] = ()
    default_gpu_targets: tuple[str, ...] = ()
    rocm: str = ""
    cmake: Mapping[str, str] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    container: str = ""


@dataclass(frozen=True)
class MatrixJob:
    id: str
    build: Build
    fixed: frozenset[str] = frozenset()
    """The keys that the matrix sets, and that a flag may therefore not contradict."""


@dataclass(frozen=True)
class Smoke:
    types: tuple[str, ...] = ()
    kv_cache: tuple[str, ...] = ()


@dataclass(frozen=True)
class Waiver:
    reason: str
    kind: str = ""
    symbol: str = ""
    file: str = ""


@dataclass(frozen=True)
class Recipe:
    path: Path
    name: str
    source: Source
    patches: tuple[Path, ...] = ()
    build: Build | None = None
    matrix: tuple[MatrixJob, ...] = ()
    smoke: Smoke = field(default_factory=Smoke)
    waivers: tuple[Waiver, ...] = ()
