"""The programs that a person builds a ggml project for: its server and its command-line tool."""

import re

from patchkit.support.trees import Tree
from patchkit.syntax.cmake.survey import reachable_commands

# llama.cpp has moved them from examples/ to tools/, and from main/ to cli/. Its relatives follow it.
_FOLDERS = [f"{parent}/{name}" for parent in ("tools", "examples") for name in ("server", "cli", "main")]
_IN_OWN_FOLDER = re.compile(r"(\w+-)?(server|cli)|main|sd")
# At the top, a name such as rpc-server could be anything.
_AT_THE_TOP = re.compile(r"(llama|whisper|sd)-(server|cli)")


def main_programs(tree: Tree) -> list[str]:
    """Their build targets."""
    found = list(filter(_AT_THE_TOP.fullmatch, _executables(tree, "")))
    for folder in _FOLDERS:
        found += filter(_IN_OWN_FOLDER.fullmatch, _executables(tree, folder))
    return list(dict.fromkeys(found))


def _executables(tree: Tree, folder: str) -> list[str]:
    return [words[0] for name, words in reachable_commands(tree, [folder]) if name == "add_executable"]
