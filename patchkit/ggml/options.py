"""The CMake options that switch a back end on. They have been renamed, and an unknown one is ignored."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from patchkit.ggml.layout import Layout
from patchkit.support.trees import Tree, parents
from patchkit.syntax.cmake.parser import Call, parse

BACKEND_OPTIONS = {
    "hipblas": ("GGML_HIP", "GGML_HIPBLAS", "LLAMA_HIPBLAS"),
    "cuda": ("GGML_CUDA", "LLAMA_CUDA", "LLAMA_CUBLAS", "GGML_CUBLAS"),
}
_USUAL_SWITCH = {"hipblas": r"[^_]+_HIP(BLAS)?", "cuda": r"[^_]+_(CUDA|CUBLAS)"}
"""Such as SD_HIPBLAS. By its name alone it is a switch, even where it only adds definitions of the project's own."""
_NAMES_THE_BACKEND = {"hipblas": r"(?i)hip|roc|amd", "cuda": r"(?i)cuda|cublas|nvidia"}
_TRUE = ("ON", "TRUE", "YES", "Y", "1")


@dataclass(frozen=True)
class _Assignment:
    """A `set` or `option` call."""

    name: str
    value: str
    is_declaration: bool
    """Whether it makes a cache entry that -D can change."""
    conditions: tuple[tuple[str, ...], ...]
    """The words of each `if` around it. In an `else`, the last condition with NOT before it."""


def _assignments_in(calls: Sequence[Call]) -> Iterator[_Assignment]:
    conditions: list[tuple[str, ...]] = []
    for call in calls:
        words = tuple(argument.text for argument in call.arguments)
        if call.name == "if":
            conditions.append(words)
        elif call.name == "elseif" and conditions:
            conditions[-1] = words
        elif call.name == "else" and conditions:
            conditions[-1] = _negated(conditions[-1])
        elif call.name == "endif" and conditions:
            conditions.pop()
        elif call.name in ("option", "cmake_dependent_option") and words:
            yield _Assignment(words[0], "", True, tuple(conditions))
        elif call.name == "set" and len(words) > 1:
            yield _Assignment(words[0], words[1], "CACHE" in words and "FORCE" not in words, tuple(conditions))


def _negated(condition: tuple[str, ...]) -> tuple[str, ...]:
    if condition[:1] == ("NOT",):
        return condition[1:]
    return ("NOT", *condition)


def _scripts(tree: Tree, folders: Sequence[str]) -> Iterator[Sequence[Call]]:
    """Each folder's CMakeLists.txt, and the scripts that projects keep beside it."""
    for folder in folders:
        paths = [posixpath.join(folder, "CMakeLists.txt")]
        paths += [path for path in tree.paths(posixpath.join(folder, "cmake")) if path.endswith(".cmake")]
        for path in paths:
            if entry := tree.get(path):
                yield parse(entry.text)


def _ways_to_meet(condition: tuple[str, ...], variant: str) -> dict[str, str]:
    """The variables that it wants on, or equal to a word. Of alternatives, the one that names the back end."""
    alternatives = " ".join(condition).replace("${", "").replace("}", "").split(" OR ")
    fitting = [text for text in alternatives if re.search(_NAMES_THE_BACKEND[variant], text)]
    values = {}
    for test in (fitting or alternatives)[0].split(" AND "):
        match test.strip("() ").split():
            case [name]:
                values[name] = "ON"
            case [name, "STREQUAL" | "MATCHES", word] if word.isidentifier():
                values[name] = word
    return values


def _deciders(assignment: _Assignment, variant: str) -> dict[str, str]:
    """The variables, with their values, that make this assignment turn its own variable on, or leave it so."""
    conditions = assignment.conditions
    if copied := re.fullmatch(r"\$\{(\w+)\}", assignment.value):
        return {copied[1]: "ON"}
    if assignment.value.upper() not in _TRUE:
        # It turns the variable off, so the innermost condition must fail.
        conditions = tuple(map(_negated, conditions[-1:]))
    values: dict[str, str] = {}
    for condition in conditions:
        values |= _ways_to_meet(condition, variant)
    return values


def _own_switches(assignments: list[_Assignment], variant: str) -> dict[str, str]:
    """Follows ggml's options back to the cache entries that a project sets them from."""
    declared = {assignment.name for assignment in assignments if assignment.is_declaration}
    ggml_options = [name for names in BACKEND_OPTIONS.values() for name in names]
    switches: dict[str, str] = {}
    followed = list(BACKEND_OPTIONS[variant])
    for variable in followed:  # the list grows as the loop runs
        for assignment in assignments:
            if assignment.name != variable or not assignment.value:
                continue
            for name, value in _deciders(assignment, variant).items():
                if name in ggml_options or name in followed:
                    continue
                if name in declared:
                    switches.setdefault(name, value)
                else:
                    followed.append(name)
    return switches


def _folders(layout: Layout | None) -> list[str]:
    """From the top of the tree down to ggml's sources."""
    if layout is None:
        return ["", "ggml"]
    return list(dict.fromkeys(["", *parents(layout.sources), layout.sources]))


def backend_switches(tree: Tree, layout: Layout | None, variant: str) -> dict[str, str]:
    """The variables of this tree that enable `variant`: ggml's own, and those of any project around it."""
    assignments = [assignment for calls in _scripts(tree, _folders(layout)) for assignment in _assignments_in(calls)]
    declared = [assignment.name for assignment in assignments if assignment.is_declaration]
    own = [name for name in BACKEND_OPTIONS[variant] if name in declared]
    usual = [
        name for name in declared if re.fullmatch(_USUAL_SWITCH[variant], name) and name not in BACKEND_OPTIONS[variant]
    ]
    return dict.fromkeys(own[:1] + usual, "ON") | _own_switches(assignments, variant)


def compiles_hip_as_cxx(tree: Tree, layout: Layout | None) -> bool:
    """Trees from before mid-2024 do not use CMake's HIP language, and want ROCm's compiler for all C++."""
    folders = _folders(layout)
    if layout:
        folders.append(layout.hip)
    languages = set()
    for calls in _scripts(tree, folders):
        for call in calls:
            words = [argument.text for argument in call.arguments]
            if call.name == "set_source_files_properties":
                languages |= {value for name, value in pairwise(words) if name == "LANGUAGE"}
            elif call.name in ("enable_language", "project") and "HIP" in words:
                languages.add("HIP")
    return "CXX" in languages and "HIP" not in languages
