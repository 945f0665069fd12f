"""The variables that a configure preset gives, read without running CMake."""

import json
import posixpath
import re
from typing import Any

from patchkit.support.files import path_fault
from patchkit.support.trees import Tree
from patchkit.syntax.cmake.variables import UNKNOWN

_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
_MACRO = re.compile(r"\$\w*\{[^}]*\}")
Presets = dict[str, dict[str, Any]]


def preset_variables(top: Tree, name: str) -> dict[str, str]:
    """Empty where the preset is missing or malformed. CMake says why, when it is asked to configure with it."""
    try:
        values = _inherited(_presets(top), name)
        return {variable: _text(value) for variable, value in values.items() if value is not None}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def _presets(top: Tree) -> Presets:
    presets: Presets = {}
    paths = list(_FILES)
    for path in paths:  # the list grows as the loop runs
        entry = None if path_fault(path) else top.get(path)
        if entry is None:
            continue
        document = json.loads(entry.data)
        for preset in document.get("configurePresets", []):
            presets[preset["name"]] = preset
        for included in document.get("include", []):
            included = posixpath.normpath(posixpath.join(posixpath.dirname(path), included))
            if included not in paths:
                paths.append(included)
    return presets


def _inherited(presets: Presets, name: str) -> dict[str, Any]:
    parents = presets[name].get("inherits", [])
    if isinstance(parents, str):
        parents = [parents]
    values: dict[str, Any] = {}
    for parent in reversed(parents):  # the earlier parent wins
        values.update(_inherited(presets, parent))
    values.update(presets[name].get("cacheVariables", {}))
    return values


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = value["value"]
    if isinstance(value, bool):
        return str(value).upper()
    return _MACRO.sub(UNKNOWN, value)
