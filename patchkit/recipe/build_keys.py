"""Reads the keys that `build` and a matrix job have in common."""

from collections.abc import Callable
from typing import Any

from patchkit.ggml.gpus import TARGET_HINT, expand_targets
from patchkit.ggml.layout import VARIANTS
from patchkit.recipe.arguments import cmake_name_fault, word_fault
from patchkit.support.versions import is_range
from patchkit.support.yamldoc import Value


def checked(value: Value, fault_of: Callable[[str], str | None], hint: str = "Correct it.") -> str:
    if fault := fault_of(value.text()):
        raise value.error(f"'{value.text()}' {fault}", hint)
    return value.text()


def read_words(values: list[Value]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(checked(item, word_fault, "Write one name for each list item.") for item in values))


def _gpu_targets(value: Value) -> tuple[str, ...]:
    targets: set[str] = set()
    for item in value.one_or_more():
        try:
            targets.update(expand_targets([item.text()]))
        except ValueError as error:
            raise item.error(str(error), TARGET_HINT) from None
    return tuple(sorted(targets))


def _rocm(value: Value) -> str:
    if not is_range(value.text()):
        raise value.error(f"'{value.text()}' is not a version range", 'Write one such as ">=6.1" or "6.4".')
    return "".join(value.text().split())


def _cmake(value: Value) -> dict[str, str]:
    variables = {}
    for name, given in value.mapping().items():
        if fault := cmake_name_fault(name):
            raise given.error(f"'{name}' {fault}", "Write NAME: VALUE, without -D.")
        variables[name] = given.text(allow_empty=True)
        if "\n" in variables[name]:
            raise given.error("a CMake value cannot span lines", "Write it on one line.")
    return variables


BUILD_READERS: dict[str, Callable[[Value], Any]] = {
    "variant": lambda value: value.choice(VARIANTS),
    "gpu_targets": _gpu_targets,
    "default_gpu_targets": _gpu_targets,
    "rocm": _rocm,
    "cmake": _cmake,
    "targets": lambda value: tuple(sorted(read_words(value.items()))),
}
