"""The CMake commands that compute values. Each returns the variable that it sets, and the value."""

import re
from collections.abc import Callable

from patchkit.syntax.cmake.variables import PERHAPS, UNKNOWN, Scope, bare, is_open

_TEXT_CHANGES: dict[str, Callable[[str], str]] = {"TOLOWER": str.lower, "TOUPPER": str.upper, "STRIP": str.strip}
_LIST_QUERIES = ("LENGTH", "GET", "FIND", "JOIN", "SUBLIST")


class NotUnderstood(Exception):
    pass


def list_command(scope: Scope, words: list[str]) -> tuple[str, str]:
    action, name, *given = words
    if action in _LIST_QUERIES:
        return given[-1], UNKNOWN
    return name, ";".join(_changed_list(scope.items(name), action, given))


def _changed_list(items: list[str], action: str, given: list[str]) -> list[str]:
    match [action, *given]:
        case ["APPEND", *new]:
            return items + new
        case ["PREPEND", *new]:
            return new + items
        case ["REMOVE_ITEM", *unwanted] if any(UNKNOWN in item for item in unwanted):
            return [PERHAPS + item for item in items]
        case ["REMOVE_ITEM", *unwanted]:
            kept = [item for item in items if bare(item) not in unwanted]
            return [PERHAPS + item if PERHAPS + item in unwanted else item for item in kept]
        case ["REMOVE_DUPLICATES"]:
            return list(dict.fromkeys(items))
        case ["FILTER", mode, "REGEX", pattern] if not is_open(pattern):
            return _filtered(items, pattern, keeps_matches=mode == "INCLUDE")
        case ["TRANSFORM", "PREPEND", prefix]:
            return [prefix + item for item in items]
        case ["TRANSFORM", "APPEND", suffix]:
            return [item + suffix for item in items]
        case ["SORT" | "REVERSE", *_]:
            return items
    raise NotUnderstood


def _filtered(items: list[str], pattern: str, keeps_matches: bool) -> list[str]:
    compiled = re.compile(pattern.replace("\\\\", "\\"))
    return [item for item in items if UNKNOWN in item or bool(compiled.search(bare(item))) == keeps_matches]


def string_command(scope: Scope, words: list[str]) -> tuple[str, str]:
    match words:
        case [action, *texts, variable] if action in _TEXT_CHANGES:
            return variable, _TEXT_CHANGES[action]("".join(texts))
        case ["REPLACE", old, new, variable, *texts] if not is_open(old + new):
            return variable, "".join(texts).replace(old, new)
        case ["APPEND", variable, *texts]:
            return variable, (scope.get(variable) or "") + "".join(texts)
    raise NotUnderstood


def loop_items(scope: Scope, words: list[str]) -> list[str]:
    """What `foreach(name ...)` runs over, given the words after the name."""
    if words[:1] == ["RANGE"] or "ZIP_LISTS" in words:
        raise NotUnderstood
    if words[:1] != ["IN"]:
        return words
    items: list[str] = []
    mode = ""
    for word in words[1:]:
        if word in ("LISTS", "ITEMS"):
            mode = word
        elif mode == "LISTS":
            items += scope.items(word)
        else:
            items.append(word)
    return items
