"""The one reading of CMake's `-D NAME[:TYPE]=VALUE`, whether a flag or a recipe gave it."""

import re
from collections.abc import Mapping

Defines = Mapping[str, str]
"""Values by `NAME` or `NAME:TYPE`, as they were typed."""


def define_fault(key: str) -> str | None:
    if re.fullmatch(r"\w[\w.+-]*(:[A-Z]+)?", key, re.ASCII):
        return None
    return "is not the name of a CMake variable"


def variable_name(key: str) -> str:
    return key.partition(":")[0]


def by_name(defines: Defines) -> dict[str, str]:
    """The values as a CMake file sees them."""
    return {variable_name(key): value for key, value in defines.items()}


def layered(*layers: Defines) -> dict[str, str]:
    """A later layer replaces a variable, whatever type either gave it."""
    latest = {}
    for layer in layers:
        for key, value in layer.items():
            latest[variable_name(key)] = (key, value)
    return dict(latest.values())
