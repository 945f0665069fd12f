"""Follows a tree's CMake files. What it does not understand makes unknown whatever that could touch."""

import itertools
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.commands import NotUnderstood, list_command, loop_items, string_command
from patchkit.syntax.cmake.conditions import Condition
from patchkit.syntax.cmake.model import Model
from patchkit.syntax.cmake.parser import Call, block_parts, parse
from patchkit.syntax.cmake.paths import TreePaths, absolute
from patchkit.syntax.cmake.targets import Directory, Flags, Origin
from patchkit.syntax.cmake.variables import PERHAPS, UNKNOWN, Scope, bare, either, is_open

_MACHINE = {"UNIX": "1", "LINUX": "1", "CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "x86_64"}
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_HARMLESS = re.compile(
    r"message|cmake_(minimum_required|policy)|enable_\w+|find_package|install|export|add_(test|dependencies)"
    r"|add_custom_\w+|mark_as_advanced|include_guard|(add_|target_)?link_\w+|target_compile_features|source_group"
    r"|configure_\w*file|write_basic_package_version_file|(end)?block|define_property|externalproject_\w+|fetchcontent_\w+"
)
"""These change no variable, source or macro that a HIP build depends on."""
_ONLY_SETS_VARIABLES = re.compile(
    r"(check|find|try|get|pkg)_\w+|math|file|list|string|execute_process|separate_arguments|aux_source_directory"
    r"|cmake_(path|parse_arguments|dependent_option|host_system_information)"
)
_SETS_A_FAMILY = re.compile(r"cmake_parse_arguments|pkg_\w+")
_GLOB_KEYWORDS = ("CONFIGURE_DEPENDS", "FOLLOW_SYMLINKS", "LIST_DIRECTORIES", "true", "false", "TRUE", "FALSE")
# A real tree takes a few thousand. The limit ends a function that calls itself twice.
_MOST_STEPS = 100_000


@dataclass(frozen=True)
class Frame:
    """Where a command runs."""

    file: str
    scope: Scope
    directory: Directory
    liveness: Liveness

    @property
    def in_doubt(self) -> "Frame":
        return replace(self, liveness=Liveness.MAYBE)


class _Function(NamedTuple):
    has_own_scope: bool
    file: str
    parameters: list[str]
    body: tuple[Call, ...]


class _Return(Exception):
    pass


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


_JUMPS = {"return": _Return, "break": _Break, "continue": _Continue}


class Interpreter:
    def __init__(self, tree: Tree, options: Mapping[str, str], enters: Callable[[str], Liveness]) -> None:
        """`enters` says whether `add_subdirectory` is followed: never, as the conditions have it, or as a certainty."""
        self._paths = TreePaths(tree)
        self.model = Model(self._paths)
        self.removed: set[str] = set()
        """The files that a `list` command took out of a list."""
        self.handed_down: Flags = {}
        """The flags that the last folder to be added starts with."""
        self._tree, self._enters = tree, enters
        self._scope = Scope({**_MACHINE, **options})
        self._functions: dict[str, _Function] = {}
        self._possible_jumps: set[str] = set()
        """Those in a branch that may have been taken. What they would skip may not run."""
        self._steps = 0

    def run(self, top: str, *below: str) -> None:
        """The folders `below` are run after the top one, and see its variables."""
        self._scope.values["CMAKE_SOURCE_DIR"] = absolute(top)
        with suppress(RecursionError):
            for folder in (top, *below):
                self._run_folder(folder, Directory(self._scope, {}), Liveness.LIVE)

    @property
    def variables(self) -> dict[str, str]:
        """As the top folder leaves them."""
        return self._scope.cache | self._scope.values

    def _run_folder(self, folder: str, directory: Directory, liveness: Liveness) -> None:
        directory.scope.values["CMAKE_CURRENT_SOURCE_DIR"] = absolute(folder)
        self._run_file(Frame(posixpath.join(folder, "CMakeLists.txt"), directory.scope, directory, liveness))

    def _run_file(self, frame: Frame) -> None:
        entry = self._tree.get(frame.file)
        if entry is None:
            return
        values = frame.scope.values
        outer = values.get("CMAKE_CURRENT_LIST_DIR", "")
        values["CMAKE_CURRENT_LIST_DIR"] = absolute(posixpath.dirname(frame.file))
        self._run_body(parse(entry.text), frame)
        values["CMAKE_CURRENT_LIST_DIR"] = outer

    def _run_body(self, calls: tuple[Call, ...], frame: Frame) -> None:
        outer, self._possible_jumps = self._possible_jumps, set()
        with suppress(*_JUMPS.values()):
            self._run_calls(calls, frame)
        self._possible_jumps = outer

    def _run_calls(self, calls: tuple[Call, ...], frame: Frame) -> None:
        index = 0
        while index < len(calls) and self._steps < _MOST_STEPS:
            self._steps += 1
            if self._possible_jumps:
                frame = frame.in_doubt
            if calls[index].name in _BLOCKS:
                parts = block_parts(calls, index)
                self._run_block(calls, parts, frame)
                index = parts[-1]
            else:
                self._try_command(calls[index], frame)
            index += 1

    def _run_block(self, calls: tuple[Call, ...], parts: list[int], frame: Frame) -> None:
        opening, body = calls[parts[0]], calls[parts[0] + 1 : parts[-1]]
        if opening.name == "if":
            self._run_branches(calls, parts, frame)
            return
        words = frame.scope.words(opening.arguments)
        if opening.name in ("foreach", "while") and words:
            self._run_loop(opening.name, words, body, frame)
        elif words:
            self._functions[words[0].lower()] = _Function(opening.name == "function", frame.file, words[1:], body)

    def _run_branches(self, calls: tuple[Call, ...], parts: list[int], frame: Frame) -> None:
        """Where a condition cannot be decided, each branch that may be taken is run."""
        taken = Liveness.DEAD
        for start, end in itertools.pairwise(parts):
            truth = Liveness.LIVE
            if calls[start].name != "else":
                truth = self._truth_of(calls[start], frame.scope)
            liveness = min(frame.liveness, truth, taken.opposite)
            if liveness:
                self._run_calls(calls[start + 1 : end], replace(frame, liveness=liveness))
            taken = max(taken, truth)

    def _truth_of(self, call: Call, scope: Scope) -> Liveness:
        return Condition(scope.expand(call.arguments), scope, self._paths.exists, self.model.targets).evaluate()

    def _run_loop(self, kind: str, words: list[str], body: tuple[Call, ...], frame: Frame) -> None:
        items = None
        if kind == "foreach":
            with suppress(NotUnderstood):
                items = loop_items(frame.scope, words[1:])
            frame.scope.forget(list(itertools.takewhile(lambda word: word != "IN", words)) if items is None else [])
        with suppress(_Break):
            # In a second turn, whatever the first has changed is in doubt.
            for item in [UNKNOWN, UNKNOWN] if items is None else items:
                if items is not None:
                    frame.scope.values[words[0]] = bare(item)
                with suppress(_Continue):
                    self._run_calls(body, frame.in_doubt if is_open(item) else frame)
                self._possible_jumps.discard("continue")
        self._possible_jumps.discard("break")

    def _try_command(self, call: Call, frame: Frame) -> None:
        if _HARMLESS.fullmatch(call.name) and call.name not in (*self._functions, "target_link_libraries"):
            return
        words = frame.scope.words(call.arguments)
        origin = Origin(frame.file, call, frame.liveness)
        try:
            self._run_command(words, frame, origin)
        except (NotUnderstood, IndexError, ValueError, re.error):
            frame.scope.forget(words[call.name in ("file", "list", "string") :])
            if _SETS_A_FAMILY.fullmatch(call.name):
                frame.scope.unknown_prefixes += tuple(f"{word}_" for word in words[:3] if word.isidentifier())
            if not _ONLY_SETS_VARIABLES.fullmatch(call.name):
                self.model.doubt(words, frame.scope, frame.directory, origin)

    def _run_command(self, words: list[str], frame: Frame, origin: Origin) -> None:
        scope = frame.scope
        match origin.call.name:
            case name if name in self._functions:
                self._call(self._functions[name], words, frame)
            case name if name in _JUMPS:
                (scope.parent or scope).forget(words)  # those after PROPAGATE
                if frame.liveness == Liveness.LIVE:
                    raise _JUMPS[name]
                self._possible_jumps.add(name)
            case "option":
                scope.cache.setdefault(words[0], "".join(words[2:3]) or "OFF")
            case "set" | "unset" | "list" | "string":
                self._assign(words, frame, origin)
            case "file" if words[0] in ("GLOB", "GLOB_RECURSE") and "RELATIVE" not in words:
                self._glob(words, frame, origin)
            case "project":
                for variable in ("PROJECT_SOURCE_DIR", f"{words[0]}_SOURCE_DIR"):
                    scope.values[variable] = scope.values["CMAKE_CURRENT_SOURCE_DIR"]
            case "include":
                self._include(words, frame, origin)
            case "cmake_language":
                _note_unread_code(frame, origin)
                raise NotUnderstood
            case "add_subdirectory":
                self._add_folder(words[0], frame)
            case _ if not self.model.describe(words, scope, frame.directory, origin):
                raise NotUnderstood

    def _call(self, function: _Function, words: list[str], frame: Frame) -> None:
        scope = frame.scope
        if function.has_own_scope:
            scope = scope.child()
        scope.values.update(zip(function.parameters, words, strict=False))
        scope.values.update({f"ARGV{number}": word for number, word in enumerate(words)})
        scope.values.update(ARGC=str(len(words)), ARGV=";".join(words))
        scope.values.update(ARGN=";".join(words[len(function.parameters) :]))
        self._run_body(function.body, replace(frame, file=function.file, scope=scope))

    def _add_folder(self, name: str, frame: Frame) -> None:
        self.handed_down = dict(frame.directory.flags)
        if UNKNOWN in name:
            raise NotUnderstood
        folder = self._paths.inner(name, frame.scope)
        entry = folder and self._enters(folder)
        if folder and entry:
            directory = Directory(frame.scope.child(), dict(frame.directory.flags))
            self._run_folder(folder, directory, max(entry, frame.liveness))

    def _include(self, words: list[str], frame: Frame, origin: Origin) -> None:
        name = words[0]
        modules = [f"{folder}/{name}.cmake" for folder in frame.scope.items("CMAKE_MODULE_PATH")]
        for candidate in [name, *modules]:
            path = self._paths.inner(candidate, frame.scope)
            if path and self._tree.get(path):
                self._run_file(replace(frame, file=path))
                return
        # Any other is one of CMake's own modules, or optional, or fails the real run.
        if self._paths.inner(name, frame.scope) is None:
            _note_unread_code(frame, origin)

    def _glob(self, words: list[str], frame: Frame, origin: Origin) -> None:
        items = []
        for pattern in words[2:]:
            if pattern in _GLOB_KEYWORDS:
                continue
            found = self._paths.glob(pattern, frame.scope, is_recursive=words[0] == "GLOB_RECURSE")
            if found is None:
                items.append(UNKNOWN + posixpath.splitext(pattern)[1].replace("*", "cu"))
                continue
            self.model.named_by.update(dict.fromkeys(found, origin))
            mark = PERHAPS if PERHAPS in pattern else ""
            items += [mark + absolute(path) for path in found]
        frame.scope.assign(words[1], ";".join(items), frame.liveness)

    def _assign(self, words: list[str], frame: Frame, origin: Origin) -> None:
        scope, command = frame.scope, origin.call.name
        for path in self._paths.gpu_sources(words, scope):
            self.model.named_by.setdefault(path, origin)
        if command == "list":
            variable, value = list_command(scope, words)
            dropped = set(scope.items(variable)) - set(value.split(";"))
            self.removed.update(self._paths.gpu_sources(dropped, scope))
            scope.assign(variable, value, frame.liveness)
        elif command == "string":
            scope.assign(*string_command(scope, words), frame.liveness)
        else:
            _set(words, scope, frame.liveness)


def _note_unread_code(frame: Frame, origin: Origin) -> None:
    """It may give the folder's targets any source and any flag."""
    frame.directory.flags[UNKNOWN] = origin
    frame.directory.is_complete = False


def _set(words: list[str], scope: Scope, liveness: Liveness) -> None:
    name, *values = words
    if "CACHE" in values:
        value = ";".join(values[: values.index("CACHE")])
        if name not in scope.cache or "FORCE" in values or "INTERNAL" in values:
            scope.cache[name] = value if liveness == Liveness.LIVE else either(scope.cache.get(name, ""), value)
        return
    if values[-1:] == ["PARENT_SCOPE"]:
        scope, values = scope.parent or scope, values[:-1]
    scope.assign(name, ";".join(values), liveness)
