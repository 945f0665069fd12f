"""Reads the keys that `build` and a matrix job have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from patchkit.ggml.gpus import TARGET_HINT, expand_targets
from patchkit.ggml.layout import VARIANTS
from patchkit.recipe.values import read_words
from patchkit.support.versions import is_range
from patchkit.support.yamldoc import Value
from patchkit.syntax.cmake.defines import define_fault


@dataclass(frozen=True)
class Build:
    """What is to be built."""

    variant: str = "hipblas"
    gpu_targets: tuple[str, ...] = ()
    default_gpu_targets: tuple[str, ...] = ()
    rocm: str = ""
    cmake: Mapping[str, str] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    container: str = ""
    unsupported_gpu_targets: Mapping[str, str] = field(default_factory=dict)
    """The reason for each."""


def _gpu_targets(value: Value) -> tuple[str, ...]:
    targets: set[str] = set()
    for item in value.one_or_more():
        try:
            targets.update(expand_targets([item.text()]))
        except ValueError as error:
            raise item.error(str(error), TARGET_HINT) from None
    return tuple(sorted(targets))


def _unsupported_gpu_targets(value: Value) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for name, reason in value.mapping().items():
        try:
            targets = expand_targets([name])
        except ValueError as error:
            raise reason.error(str(error), TARGET_HINT) from None
        reasons |= dict.fromkeys(targets, reason.text().strip())
    return reasons


def _rocm(value: Value) -> str:
    if not is_range(value.text()):
        raise value.error(f"'{value.text()}' is not a version range", 'Write one such as ">=6.1" or "6.4".')
    return "".join(value.text().split())


def _cmake(value: Value) -> dict[str, str]:
    variables = {}
    for name, given in value.mapping().items():
        if fault := define_fault(name):
            raise given.error(f"'{name}' {fault}", "Write NAME: VALUE, without -D.")
        variables[name] = given.text(allow_empty=True)
        if "\n" in variables[name]:
            raise given.error("a CMake value cannot span lines", "Write it on one line.")
    return variables


BUILD_READERS: dict[str, Callable[[Value], Any]] = {
    "variant": lambda value: value.choice(VARIANTS),
    "gpu_targets": _gpu_targets,
    "default_gpu_targets": _gpu_targets,
    "unsupported_gpu_targets": _unsupported_gpu_targets,
    "rocm": _rocm,
    "cmake": _cmake,
    "targets": lambda value: tuple(sorted(read_words(value.items()))),
}
