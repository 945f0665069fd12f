"""Follows a tree's CMake files, and notes the GPU sources and the flags that each target gets."""

import itertools
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.commands import list_command, loop_items, string_command
from patchkit.syntax.cmake.conditions import Condition
from patchkit.syntax.cmake.parser import Call, block_parts, parse
from patchkit.syntax.cmake.paths import TreePaths, absolute
from patchkit.syntax.cmake.targets import Flags, Origin, Target, by_visibility, plain_words
from patchkit.syntax.cmake.variables import UNKNOWN, Scope
from patchkit.syntax.languages import is_gpu_source

_MACHINE = {"UNIX": "1", "LINUX": "1", "CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "x86_64"}
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_PROBES = re.compile(r"check_\w+|find_(?:program|library|path|file)|try_compile|get_\w+|math")
_FLAG_PREFIXES = {"compile_definitions": "-D", "include_directories": "-I", "compile_options": "", "definitions": ""}
# A real tree takes a few thousand. The limit ends a function that calls itself twice.
_MOST_STEPS = 100_000


@dataclass(frozen=True)
class _Frame:
    """Where a command runs."""

    file: str
    scope: Scope
    directory_flags: Flags
    liveness: Liveness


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
    def __init__(self, tree: Tree, options: Mapping[str, str], enters: Callable[[str], bool]) -> None:
        """`enters` says which folders `add_subdirectory` is followed into."""
        self.targets: dict[str, Target] = {}
        self.removed: set[str] = set()
        """The files that a `list` command took out of a list."""
        self.handed_down: Flags = {}
        """The flags that the last folder to be added starts with."""
        self._tree, self._enters = tree, enters
        self._paths = TreePaths(tree)
        self._scope = Scope({**_MACHINE, **options})
        self._named_by: dict[str, Origin] = {}
        self._functions: dict[str, _Function] = {}
        self._steps = 0

    def run(self, folder: str) -> None:
        self._scope.values["CMAKE_SOURCE_DIR"] = absolute(folder)
        with suppress(RecursionError):
            self._run_folder(folder, self._scope, {})

    @property
    def variables(self) -> dict[str, str]:
        """As the top folder leaves them."""
        return self._scope.cache | self._scope.values

    def _run_folder(self, folder: str, scope: Scope, flags: Flags) -> None:
        """The question is what a folder builds, so a doubt whether it is reached ends at its door."""
        scope.values["CMAKE_CURRENT_SOURCE_DIR"] = absolute(folder)
        path = posixpath.join(folder, "CMakeLists.txt")
        self._run_file(_Frame(path, scope, flags, Liveness.LIVE))

    def _run_file(self, frame: _Frame) -> None:
        entry = self._tree.get(frame.file)
        if entry is None:
            return
        values = frame.scope.values
        outer = values.get("CMAKE_CURRENT_LIST_DIR", "")
        values["CMAKE_CURRENT_LIST_DIR"] = absolute(posixpath.dirname(frame.file))
        self._run_body(parse(entry.text), frame)
        values["CMAKE_CURRENT_LIST_DIR"] = outer

    def _run_body(self, calls: tuple[Call, ...], frame: _Frame) -> None:
        with suppress(*_JUMPS.values()):
            self._run_calls(calls, frame)

    def _run_calls(self, calls: tuple[Call, ...], frame: _Frame) -> None:
        index = 0
        while index < len(calls) and self._steps < _MOST_STEPS:
            self._steps += 1
            if calls[index].name in _BLOCKS:
                parts = block_parts(calls, index)
                self._run_block(calls, parts, frame)
                index = parts[-1]
            else:
                # A command with too few arguments, or a pattern that Python cannot read, is passed over.
                with suppress(IndexError, ValueError, re.error):
                    self._run_command(calls[index], frame)
            index += 1

    def _run_block(self, calls: tuple[Call, ...], parts: list[int], frame: _Frame) -> None:
        opening, body = calls[parts[0]], calls[parts[0] + 1 : parts[-1]]
        words = frame.scope.words(opening.arguments)
        if opening.name == "if":
            self._run_branches(calls, parts, frame)
        elif opening.name == "foreach" and words:
            self._run_loop(words, body, frame)
        elif opening.name in ("function", "macro") and words:
            self._functions[words[0].lower()] = _Function(opening.name == "function", frame.file, words[1:], body)

    def _run_branches(self, calls: tuple[Call, ...], parts: list[int], frame: _Frame) -> None:
        """Where a condition cannot be decided, each branch that may be taken is run."""
        taken = Liveness.DEAD
        for start, end in itertools.pairwise(parts):
            truth = Liveness.LIVE
            if calls[start].name != "else":
                arguments = frame.scope.expand(calls[start].arguments)
                truth = Condition(arguments, frame.scope, self._paths.exists, self.targets).evaluate()
            liveness = min(frame.liveness, truth, taken.opposite)
            if liveness:
                self._run_calls(calls[start + 1 : end], replace(frame, liveness=liveness))
            taken = max(taken, truth)

    def _run_loop(self, words: list[str], body: tuple[Call, ...], frame: _Frame) -> None:
        with suppress(_Break):
            for item in loop_items(frame.scope, words[1:]):
                frame.scope.values[words[0]] = item
                with suppress(_Continue):
                    self._run_calls(body, frame)

    def _run_command(self, call: Call, frame: _Frame) -> None:
        scope = frame.scope
        words = scope.words(call.arguments)
        origin = Origin(frame.file, call, frame.liveness)
        match call.name:
            case name if name in self._functions:
                self._call(self._functions[name], words, frame)
            case name if name in _JUMPS and frame.liveness == Liveness.LIVE:
                raise _JUMPS[name]
            case "option":
                scope.cache.setdefault(words[0], "".join(words[2:3]) or "OFF")
            case "set" | "unset" | "list" | "string" | "file":
                self._assign(words, frame, origin)
            case "project":
                for variable in ("PROJECT_SOURCE_DIR", f"{words[0]}_SOURCE_DIR"):
                    scope.values[variable] = scope.values["CMAKE_CURRENT_SOURCE_DIR"]
            case "include":
                self._include(words[0], frame)
            case "add_subdirectory":
                self.handed_down = dict(frame.directory_flags)
                folder = self._paths.inner(words[0], scope)
                if folder and self._enters(folder):
                    self._run_folder(folder, scope.child(), dict(frame.directory_flags))
            case name if _PROBES.fullmatch(name):
                scope.values.setdefault(words[0], UNKNOWN)
                scope.values.setdefault(words[-1], UNKNOWN)
            case _:
                self._describe_target(words, frame, origin)

    def _call(self, function: _Function, words: list[str], frame: _Frame) -> None:
        scope = frame.scope
        if function.has_own_scope:
            scope = scope.child()
        scope.values.update(zip(function.parameters, words, strict=False))
        scope.values.update(ARGV=";".join(words), ARGN=";".join(words[len(function.parameters) :]))
        self._run_body(function.body, replace(frame, file=function.file, scope=scope))

    def _include(self, name: str, frame: _Frame) -> None:
        modules = [f"{folder}/{name}.cmake" for folder in frame.scope.items("CMAKE_MODULE_PATH")]
        for candidate in [name, *modules]:
            path = self._paths.inner(candidate, frame.scope)
            if path:
                self._run_file(replace(frame, file=path))

    def _assign(self, words: list[str], frame: _Frame, origin: Origin) -> None:
        scope, command = frame.scope, origin.call.name
        if command == "file":
            if words[0] in ("GLOB", "GLOB_RECURSE"):
                found = self._paths.glob(words[2:], scope, is_recursive=words[0] == "GLOB_RECURSE")
                self._named_by.update(dict.fromkeys(found, origin))
                scope.values[words[1]] = ";".join(map(absolute, found))
            return
        for path in self._paths.gpu_sources(words, scope):
            first = self._named_by.get(path, origin)
            self._named_by[path] = first._replace(liveness=min(first.liveness, origin.liveness))
        if command == "list":
            variable, value = list_command(scope, words)
            dropped = set(scope.items(variable)) - set(value.split(";"))
            self.removed.update(self._paths.gpu_sources(dropped, scope))
            scope.values[variable] = value
        elif command == "string":
            variable, value = string_command(scope, words)
            scope.values[variable] = value
        else:
            _set(words, scope, frame.liveness)

    def _describe_target(self, words: list[str], frame: _Frame, origin: Origin) -> None:
        command = origin.call.name
        subject = command.removeprefix("add_").removeprefix("target_")
        if command in ("add_library", "target_sources", "ggml_add_backend_library"):
            self._add_sources(self._target(words[0], frame), words[1:], frame, origin)
        elif command == "target_link_libraries":
            self._target(words[0], frame).links += words[1:]
        elif subject in _FLAG_PREFIXES and command.startswith("target_"):
            target = self._target(words[0], frame)
            own, exported = by_visibility(words[1:])
            target.own_flags |= self._flags(subject, own, frame, origin)
            target.exported_flags |= self._flags(subject, exported, frame, origin)
        elif subject in _FLAG_PREFIXES:
            frame.directory_flags.update(self._flags(subject, plain_words(words), frame, origin))

    def _target(self, name: str, frame: _Frame) -> Target:
        return self.targets.setdefault(name, Target(frame.directory_flags))

    def _add_sources(self, target: Target, words: list[str], frame: _Frame, origin: Origin) -> None:
        if any(UNKNOWN in word for word in words):
            target.is_complete = False
        for path in self._paths.gpu_sources(words, frame.scope):
            named = self._named_by.get(path, origin)
            target.sources[path] = named._replace(liveness=min(named.liveness, origin.liveness))
        if origin.call.name == "ggml_add_backend_library":
            target.links.append("ggml-base")  # as ggml's function does, where the file that defines it was not read
        for flag in (frame.scope.get("CMAKE_HIP_FLAGS") or "").split():
            target.own_flags.setdefault(flag, origin)

    def _flags(self, subject: str, words: list[str], frame: _Frame, origin: Origin) -> Flags:
        prefix = _FLAG_PREFIXES[subject]
        if prefix == "-I":
            folders = [self._paths.inner(word, frame.scope) for word in words]
            words = [folder for folder in folders if folder is not None]
        return {prefix + word.removeprefix(prefix): origin for word in words}


def _set(words: list[str], scope: Scope, liveness: Liveness) -> None:
    name, *values = words
    if "CACHE" in values:
        if "FORCE" in values or name not in scope.cache:
            scope.cache[name] = ";".join(values[: values.index("CACHE")])
        return
    if values[-1:] == ["PARENT_SCOPE"]:
        scope, values = scope.parent or scope, values[:-1]
    value = ";".join(values)
    # A doubt about a list of sources is kept with each source, so the list itself stays known.
    is_known = liveness == Liveness.LIVE or value == scope.get(name) or any(map(is_gpu_source, values))
    scope.values[name] = value if is_known else UNKNOWN
