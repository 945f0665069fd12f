"""The CMake commands that compute values. Each returns the variable that it sets, and the value."""

import re

from patchkit.syntax.cmake.variables import UNKNOWN, Scope


def list_command(scope: Scope, words: list[str]) -> tuple[str, str]:
    action, name, *given = words
    items = scope.items(name)
    if action == "APPEND":
        items += given
    elif action == "PREPEND":
        items = given + items
    elif action == "REMOVE_ITEM":
        items = [item for item in items if item not in given]
    elif action == "REMOVE_DUPLICATES":
        items = list(dict.fromkeys(items))
    elif action == "FILTER":
        pattern = re.compile(given[-1].replace("\\\\", "\\"))
        items = [item for item in items if bool(pattern.search(item)) == (given[0] == "INCLUDE")]
    elif action == "TRANSFORM" and len(given) == 2 and given[0] in ("PREPEND", "APPEND"):
        items = [given[1] + item if given[0] == "PREPEND" else item + given[1] for item in items]
    elif action in ("LENGTH", "GET", "FIND", "JOIN", "SUBLIST"):
        return given[-1], UNKNOWN
    elif action not in ("SORT", "REVERSE"):
        items = [UNKNOWN]
    return name, ";".join(items)


def string_command(scope: Scope, words: list[str]) -> tuple[str, str]:
    action, *given = words
    if action in ("TOLOWER", "TOUPPER", "STRIP"):
        text = "".join(given[:-1])
        return given[-1], {"TOLOWER": text.lower(), "TOUPPER": text.upper(), "STRIP": text.strip()}[action]
    if action == "REPLACE":
        return given[2], "".join(given[3:]).replace(given[0], given[1])
    if action == "APPEND":
        return given[0], (scope.get(given[0]) or "") + "".join(given[1:])
    if action == "REGEX":
        return given[3 if given[0] == "REPLACE" else 2], UNKNOWN
    return given[0] if action in ("CONCAT", "PREPEND", "TIMESTAMP") else given[-1], UNKNOWN


def loop_items(scope: Scope, words: list[str]) -> list[str]:
    """What `foreach(name ...)` runs over, given the words after the name."""
    if words[:1] == ["RANGE"]:
        return [UNKNOWN]
    if words[:1] != ["IN"]:
        return words
    items: list[str] = []
    mode = ""
    for word in words[1:]:
        if word in ("LISTS", "ITEMS"):
            mode = word
        else:
            items += scope.items(word) if mode == "LISTS" else [word]
    return items
