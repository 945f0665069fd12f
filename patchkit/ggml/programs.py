"""The programs that a person builds a ggml project for: its server and its command-line tool."""

import re

from patchkit.support.trees import Tree
from patchkit.syntax.cmake.parser import parse

# llama.cpp has moved them from examples/ to tools/, and from main/ to cli/. Its relatives follow it.
_FOLDERS = [f"{parent}/{name}" for parent in ("tools", "examples") for name in ("server", "cli", "main")]
_IN_OWN_FOLDER = re.compile(r"(\w+-)?(server|cli)|main|sd")
# At the top, a name such as rpc-server could be anything.
_AT_THE_TOP = re.compile(r"(llama|whisper|sd)-(server|cli)")


def main_programs(tree: Tree) -> list[str]:
    """Their build targets."""
    found = list(filter(_AT_THE_TOP.fullmatch, _executables(tree, "CMakeLists.txt")))
    for folder in _FOLDERS:
        found += filter(_IN_OWN_FOLDER.fullmatch, _executables(tree, f"{folder}/CMakeLists.txt"))
    return list(dict.fromkeys(found))


def _executables(tree: Tree, path: str) -> list[str]:
    entry = tree.get(path)
    if entry is None:
        return []
    names = []
    values = {}  # for the idiom `set(TARGET name)`, `add_executable(${TARGET} ...)`
    for call in parse(entry.text):
        words = [argument.text for argument in call.arguments]
        if call.name == "set" and len(words) == 2:
            values[f"${{{words[0]}}}"] = words[1]
        elif call.name == "add_executable" and words:
            names.append(values.get(words[0], words[0]))
    return names
