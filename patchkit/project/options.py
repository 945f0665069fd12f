"""The settings that commands share: each is the flag of the same name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar, cast

from patchkit.errors import UsageError, suggest
from patchkit.ggml.gpus import TARGET_HINT, expand_targets
from patchkit.ggml.layout import VARIANTS
from patchkit.ggml.setting import Setting
from patchkit.support.versions import is_version
from patchkit.syntax.cmake.defines import define_fault

StrPath = str | os.PathLike[str]
Item = TypeVar("Item", bound=StrPath)


class Stage(StrEnum):
    """In the order in which `apply` runs them."""

    FETCH = "fetch"
    PATCH = "patch"
    SCAN = "scan"
    PREFLIGHT = "preflight"
    BUILD = "build"
    SMOKE = "smoke"
    PACKAGE = "package"


STAGES = tuple(Stage)
SKIPPABLE = (Stage.SCAN, Stage.PREFLIGHT)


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


def flag_targets(texts: list[str], origin: str = "--gpu-targets") -> tuple[str, ...]:
    try:
        return expand_targets(texts)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}", TARGET_HINT) from None


def flag_setting(options: Options) -> Setting:
    """What the flags alone say, checked."""
    if options.variant and options.variant not in VARIANTS:
        raise UsageError(f"--variant: unknown variant '{options.variant}'", suggest(options.variant, VARIANTS))
    if options.rocm is not None and not is_version(options.rocm):
        raise UsageError(f"--rocm: '{options.rocm}' is not a version", "Write one such as 6.4.")
    for name, value in options.defines.items():
        if fault := define_fault(name):
            raise UsageError(f"-D: '{name}' {fault}", "Write -D NAME=VALUE.")
        if "\n" in value:
            raise UsageError(f"-D: '{name}' spans lines", "Write -D NAME=VALUE.")
    texts = as_list(options.gpu_targets)
    targets = flag_targets(texts)
    if texts and not targets:
        raise UsageError("--gpu-targets is empty", TARGET_HINT)
    return Setting(options.variant, options.rocm, targets, options.defines)
