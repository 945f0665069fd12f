"""A recipe's `smoke`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from patchkit.recipe.arguments import word_fault
from patchkit.recipe.build import BUILD_READERS
from patchkit.recipe.values import checked, read_words
from patchkit.support.yamldoc import Value


class Device(StrEnum):
    """Where a command of the recipe's is run."""

    CPU = "cpu"
    GPU = "gpu"
    TWO_GPUS = "two-gpus"


@dataclass(frozen=True)
class SmokeCommand:
    run: tuple[str, ...]
    """A built tool, and its arguments."""
    folder: Path
    """The recipe's, where the command starts."""
    expect: str = ""
    devices: tuple[Device, ...] = (Device.CPU, Device.GPU)


@dataclass(frozen=True)
class Known:
    """A fault of the kernels that the user accepts. All but the reason are shell patterns."""

    operations: tuple[str, ...]
    reason: str
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that each of a case's parameters may have."""
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Smoke:
    types: tuple[str, ...] = ()
    kv_cache: tuple[str, ...] = ()
    commands: tuple[SmokeCommand, ...] = ()
    simulate: tuple[str, ...] | None = None
    """The targets to simulate. None leaves the choice to the build and the cards present."""
    strict: bool = False
    known: tuple[Known, ...] = ()

    def overruled(
        self, *, types: tuple[str, ...] = (), kv_cache: tuple[str, ...] = (), simulate: tuple[str, ...] | None = None
    ) -> "Smoke":
        """With the flags that were given in place of their keys."""
        if simulate is None:
            simulate = self.simulate
        return replace(self, types=types or self.types, kv_cache=kv_cache or self.kv_cache, simulate=simulate)


COMMAND_KEYS = ("run", "expect", "devices")
KNOWN_KEYS = ("operation", "where", "targets", "reason")


def _pattern_fault(pattern: str) -> str | None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return f"is not a regular expression: {error}"
    return None


def _command(value: Value) -> SmokeCommand:
    keys = value.mapping(COMMAND_KEYS, required=["run"])
    words = keys["run"].items()
    if not words:
        raise keys["run"].error("names no tool", "Write it as [TOOL, ARGUMENT, ...].")
    tool = checked(words[0], word_fault, "Start with the name of a built tool, and give each argument as an item.")
    optional: dict[str, Any] = {}
    if "expect" in keys:
        optional["expect"] = checked(keys["expect"], _pattern_fault, "Put a backslash before ( [ * + and ?.")
    if "devices" in keys:
        optional["devices"] = _devices(keys["devices"])
    arguments = [word.text(allow_empty=True) for word in words[1:]]
    return SmokeCommand((tool, *arguments), value.file.parent.absolute(), **optional)


def _devices(value: Value) -> tuple[Device, ...]:
    devices = tuple(Device(item.choice(list(Device))) for item in value.one_or_more())
    if not devices:
        raise value.error("is empty, so the command would never run", f"Choose from: {', '.join(Device)}.")
    return devices


def _known(value: Value) -> Known:
    keys = value.mapping(KNOWN_KEYS, required=["operation", "reason"])

    def patterns(given: Value) -> tuple[str, ...]:
        return tuple(item.text() for item in given.one_or_more())

    where = {name: patterns(given) for name, given in keys["where"].mapping().items()} if "where" in keys else {}
    targets = patterns(keys["targets"]) if "targets" in keys else ()
    return Known(patterns(keys["operation"]), keys["reason"].text(), where, targets)


def _simulate(value: Value) -> tuple[str, ...] | None:
    if value.as_switch():
        return None
    if value.as_switch() is False:
        return ()
    return tuple(BUILD_READERS["gpu_targets"](value))


def _strict(value: Value) -> bool:
    switch = value.as_switch()
    if switch is None:
        raise value.error("is neither true nor false", "Write `strict: true`.")
    return switch


_READERS: dict[str, Callable[[Value], Any]] = {
    "types": lambda value: read_words(value.items()),
    "kv_cache": lambda value: read_words(value.items()),
    "commands": lambda value: tuple(map(_command, value.items())),
    "simulate": _simulate,
    "strict": _strict,
    "known": lambda value: tuple(map(_known, value.items())),
}
SMOKE_KEYS = tuple(_READERS)


def read_smoke(value: Value) -> Smoke:
    return Smoke(**{key: _READERS[key](given) for key, given in value.mapping(SMOKE_KEYS).items()})
