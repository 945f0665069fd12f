"""The CMake options that switch a back end on. They have been renamed, and an unknown one is ignored."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from patchkit.ggml.layout import Layout
from patchkit.support.trees import Tree, parents
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.interpreter import Interpreter
from patchkit.syntax.cmake.survey import Reached, reachable_commands
from patchkit.syntax.cmake.variables import UNKNOWN, is_open, is_true

BACKEND_OPTIONS = {
    "hipblas": ("GGML_HIP", "GGML_HIPBLAS", "LLAMA_HIPBLAS"),
    "cuda": ("GGML_CUDA", "LLAMA_CUDA", "LLAMA_CUBLAS", "GGML_CUBLAS"),
}
_USUAL_SWITCH = {"hipblas": r"[^_]+_HIP(BLAS)?", "cuda": r"[^_]+_(CUDA|CUBLAS)"}
"""Such as SD_HIPBLAS. By its name alone it is a switch, even where it only adds definitions of the project's own."""
_NAMES_THE_BACKEND = {"hipblas": r"(?i)hip|roc|amd", "cuda": r"(?i)cuda|cublas|nvidia"}
_OF_ANY_BACKEND = {name for names in BACKEND_OPTIONS.values() for name in names}


def backend_switches(tree: Tree, layout: Layout | None, variant: str) -> dict[str, str]:
    """The variables of this tree that enable `variant`: ggml's own, and those of any project around it."""
    folders = _folders(layout)
    commands = reachable_commands(tree, folders)
    declared = [command.words[0] for command in commands if _is_declaration(command)]
    own = [name for name in BACKEND_OPTIONS[variant] if name in declared][:1]
    usual = [name for name in declared if re.fullmatch(_USUAL_SWITCH[variant], name) and name not in _OF_ANY_BACKEND]
    switches = dict.fromkeys(own + usual, "ON")
    if any(name == "set" and words[0] in BACKEND_OPTIONS[variant] for name, words in commands):
        choices = list(dict.fromkeys(_choices(commands, variant)))
        trials = _Trials(tree, folders, variant)
        # A project's option may turn ggml's on, or only keep it from being turned off.
        for given in ({}, switches):
            switches = switches | trials.turning_on(given, choices)
    return switches


def compiles_hip_as_cxx(tree: Tree, layout: Layout | None) -> bool:
    """Trees from before mid-2024 do not use CMake's HIP language, and want ROCm's compiler for all C++."""
    folders = _folders(layout)
    if layout:
        folders = list(dict.fromkeys([*folders, layout.sources, layout.hip]))
    languages = set()
    for name, words in reachable_commands(tree, folders):
        if name == "set_source_files_properties":
            languages |= {value for word, value in pairwise(words) if word == "LANGUAGE"}
        elif name in ("enable_language", "project") and "HIP" in words:
            languages.add("HIP")
    return "CXX" in languages and "HIP" not in languages


def _folders(layout: Layout | None) -> list[str]:
    """From the top of the tree down to ggml's own top, where its options are."""
    if layout is None:
        return ["", "ggml"]
    folders = ["", *parents(layout.sources)]
    if layout.sources and posixpath.basename(layout.sources) != "src":
        folders.append(layout.sources)
    return folders


def _is_declaration(command: Reached) -> bool:
    """Whether it makes a cache entry that -D can change."""
    if command.name == "set":
        return "CACHE" in command.words and "FORCE" not in command.words
    return command.name in ("option", "cmake_dependent_option")


def _choices(commands: Sequence[Reached], variant: str) -> Iterator[tuple[str, str]]:
    """What a user could give with -D, as a name and a value."""
    names_the_backend = re.compile(_NAMES_THE_BACKEND[variant]).search
    tested = [word for name, words in commands if name in ("if", "elseif") for word in words]
    for command in filter(_is_declaration, commands):
        name = command.words[0]
        # GGML_MUSA turns GGML_CUDA on too, and is another back end.
        if name in _OF_ANY_BACKEND or (name.startswith("GGML_") and not names_the_backend(name)):
            continue
        yield name, "ON"
        if "STRING" in command.words:
            yield from ((name, word) for word in tested if word.isidentifier() and names_the_backend(word))


class _Trials:
    """Runs the CMake files with some variables given, and looks at ggml's option afterwards."""

    def __init__(self, tree: Tree, folders: Sequence[str], variant: str) -> None:
        self._tree, self._folders, self._variant = tree, folders, variant

    def turning_on(self, given: dict[str, str], choices: list[tuple[str, str]]) -> dict[str, str]:
        """One or two of the choices that turn it on. None where it is on without them, or no choice has a say."""
        without = self._state(given)
        if without == Liveness.LIVE:
            return {}
        if self._state(given | {name: UNKNOWN for name, _ in choices}) == Liveness.DEAD:
            return {}
        fitting = [choice for choice in choices if re.search(_NAMES_THE_BACKEND[self._variant], " ".join(choice))]
        singles = [[choice] for choice in dict.fromkeys(fitting + choices)]
        pairs = [list(pair) for pair in combinations(choices, 2) if pair[0] in fitting or pair[1] in fitting]
        for chosen in singles + pairs:
            if self._state(given | dict(chosen)) > without:
                return dict(chosen)
        return {}

    def _state(self, given: dict[str, str]) -> Liveness:
        interpreter = Interpreter(self._tree, given, enters=lambda folder: Liveness.DEAD)
        interpreter.run(*self._folders)
        values = [interpreter.variables.get(name, "") for name in BACKEND_OPTIONS[self._variant]]
        return max(Liveness.MAYBE if is_open(value) else Liveness.of(is_true(value)) for value in values)
