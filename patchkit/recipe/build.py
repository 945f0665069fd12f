"""Reads the keys that `build` and a matrix job have in common."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from patchkit.errors import UsageError
from patchkit.ggml.gpus import TARGET_HINT, expand_targets
from patchkit.ggml.layout import VARIANTS
from patchkit.recipe.values import read_words
from patchkit.recipe.wrapper import wrapper_files
from patchkit.support.versions import is_range
from patchkit.support.yamldoc import Value
from patchkit.syntax.cmake.defines import define_fault

NATIVE_SWITCH = "GGML_NATIVE"
PORTABLE = {NATIVE_SWITCH: "OFF"}
"""For binaries that will run on another machine than the one that builds them."""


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
    project: Path | None = None
    """The user's own project, which wraps the tree."""
    tree_at: str = ""
    """Where that project expects the tree."""
    preset: str = ""
    commands: tuple[tuple[str, ...], ...] = ()
    """Run in place of CMake."""
    outputs: tuple[str, ...] = ()
    """What those commands make, as paths or patterns."""
    packages: tuple[str, ...] = ()
    """Debian packages that the build needs besides ROCm."""


_WITHOUT_A_MARK_IF_UNUSED = ("project", "tree_at", "preset", "commands", "outputs", "packages")
_DEBIAN_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]+")


def build_identity(build: Build, with_content: bool = True) -> dict[str, Any]:
    """What decides the binaries, in terms that hold on every machine. An unused way to build leaves no mark."""
    identity = dict(vars(build))
    del identity["unsupported_gpu_targets"]
    if build.project and with_content:
        files = wrapper_files(build.project, build.tree_at)
        identity["project"] = {path: (entry.mode, entry.id) for path, entry in files.items()}
    elif build.project:
        identity["project"] = build.project.name
    return {key: value for key, value in identity.items() if value or key not in _WITHOUT_A_MARK_IF_UNUSED}


def _expanded(text: str, place: Value) -> tuple[str, ...]:
    try:
        return expand_targets([text])
    except ValueError as error:
        raise place.error(str(error), TARGET_HINT) from None


def _gpu_targets(value: Value) -> tuple[str, ...]:
    targets: set[str] = set()
    for item in value.one_or_more():
        targets.update(_expanded(item.text(), item))
    return tuple(sorted(targets))


def _unsupported_gpu_targets(value: Value) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for name, reason in value.mapping().items():
        reasons |= dict.fromkeys(_expanded(name, reason), reason.text().strip())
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


def _project(value: Value) -> Path:
    folder = value.file.parent / value.text().replace("\\", "/")
    if not os.path.isdir(folder):
        raise value.error(
            f"'{value.text()}' is not a folder", f"Paths are relative to the recipe's folder, {value.file.parent}."
        )
    return folder.resolve()


def _command(value: Value) -> tuple[str, ...]:
    if not value.is_list or not value.items():
        raise value.error(
            "each command is a list of its arguments",
            "Write [[make, LLAMA_HIPBLAS=1]]. No shell reads them; for one, write [[sh, -c, '...']].",
        )
    program, *arguments = value.items()
    return (program.text(), *(argument.text(allow_empty=True) for argument in arguments))


def _commands(value: Value) -> tuple[tuple[str, ...], ...]:
    if not value.items():
        raise value.error("the list is empty", "Add a command, or remove the key.")
    return tuple(map(_command, value.items()))


def _packages(value: Value) -> tuple[str, ...]:
    for item in value.one_or_more():
        if not _DEBIAN_PACKAGE.fullmatch(item.text()):
            raise item.error(f"'{item.text()}' is not the name of a Debian package", "Write one such as libssl-dev.")
    return tuple(sorted({item.text() for item in value.one_or_more()}))


BUILD_READERS: dict[str, Callable[[Value], Any]] = {
    "variant": lambda value: value.choice(VARIANTS),
    "gpu_targets": _gpu_targets,
    "default_gpu_targets": _gpu_targets,
    "unsupported_gpu_targets": _unsupported_gpu_targets,
    "rocm": _rocm,
    "cmake": _cmake,
    "targets": lambda value: tuple(sorted(read_words(value.items()))),
    "project": _project,
    "tree_at": lambda value: value.inner_path(),
    "preset": lambda value: value.text(),
    "commands": _commands,
    "packages": _packages,
    "outputs": lambda value: tuple(item.inner_path() for item in value.one_or_more()),
}


def read_build(value: Value) -> Build:
    """Not yet checked with `check_build`, since a matrix may add what it lacks."""
    return Build(**{key: BUILD_READERS[key](given) for key, given in value.mapping(BUILD_READERS).items()})


def check_build(build: Build, refuse: Callable[[str, str], UsageError]) -> None:
    """Refuses keys that would be ignored. `refuse` makes the error from a problem and a hint."""
    if build.tree_at and not build.project:
        raise refuse("`tree_at` is a place in `project`, which is missing", "Add `project`, or remove `tree_at`.")
    if build.commands and not build.outputs:
        raise refuse("`commands` needs `outputs`", "List the programs and libraries that the commands make.")
    if build.outputs and not build.commands:
        raise refuse("`outputs` is for `commands`, which is missing", "For CMake, name `targets` instead.")
    if build.commands and (build.preset or build.targets):
        raise refuse(
            "`preset` and `targets` are for CMake, which `commands` replaces", "Pass them in the commands instead."
        )
