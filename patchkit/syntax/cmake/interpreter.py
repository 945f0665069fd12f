"""Follows a tree's CMake files, and notes the GPU sources and definitions that each target gets."""

import itertools
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.commands import list_command, loop_items, string_command
from patchkit.syntax.cmake.parser import Call, block_parts, parse
from patchkit.syntax.cmake.variables import UNKNOWN, Condition, Scope

_ROOT = "/<tree>"
_MACHINE = {"UNIX": "1", "LINUX": "1", "CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "x86_64"}
_MOST_STEPS = 100_000
_PROBES = re.compile(r"check_\w+|find_(?:program|library|path|file)|try_compile|get_\w+|math")


class Origin(NamedTuple):
    """The command that brought a source or a definition in."""

    file: str
    call: Call
    liveness: Liveness


@dataclass
class Target:
    sources: dict[str, Origin] = field(default_factory=dict)
    definitions: dict[str, Origin] = field(default_factory=dict)
    is_complete: bool = True
    """False where some source's name could not be worked out."""


class _Leave(Exception):
    """`return()`, `break()` or `continue()`."""


class Interpreter:
    def __init__(self, tree: Tree, options: Mapping[str, str], enters: Callable[[str], bool]) -> None:
        self.tree = tree
        self.enters = enters
        self.scope = Scope({**_MACHINE, **options})
        self.targets: dict[str, Target] = {}
        self.common_definitions: dict[str, Origin] = {}
        self.removed: set[str] = set()
        self.declared_options: set[str] = set()
        self._named_by: dict[str, Origin] = {}
        self._functions: dict[str, tuple[str, str, list[str], tuple[Call, ...]]] = {}
        self._listings: dict[str, list[str]] = {}
        self._steps = 0

    def run(self, folder: str) -> None:
        self.scope.values["CMAKE_SOURCE_DIR"] = _absolute(folder)
        with suppress(RecursionError):
            self._folder(folder, self.scope, Liveness.LIVE)

    def _folder(self, folder: str, scope: Scope, liveness: Liveness) -> None:
        scope.values["CMAKE_CURRENT_SOURCE_DIR"] = _absolute(folder)
        self._file(posixpath.join(folder, "CMakeLists.txt"), scope, liveness)

    def _file(self, path: str, scope: Scope, liveness: Liveness) -> None:
        if entry := self.tree.get(path):
            outer = scope.values.get("CMAKE_CURRENT_LIST_DIR", "")
            scope.values["CMAKE_CURRENT_LIST_DIR"] = _absolute(posixpath.dirname(path))
            with suppress(_Leave):
                self._block(parse(entry.text), path, scope, liveness)
            scope.values["CMAKE_CURRENT_LIST_DIR"] = outer

    def _block(self, calls: tuple[Call, ...], file: str, scope: Scope, liveness: Liveness) -> None:
        index = 0
        while index < len(calls) and self._steps < _MOST_STEPS:
            self._steps += 1
            call = calls[index]
            if call.name in ("if", "foreach", "while", "function", "macro"):
                parts = block_parts(calls, index)
                self._compound(calls, parts, file, scope, liveness)
                index = parts[-1]
            else:
                words = [argument.text for argument in scope.expand(call.arguments)]
                with suppress(IndexError, ValueError, re.error):
                    self._command(words, scope, Origin(file, call, liveness))
            index += 1

    def _compound(self, calls: tuple[Call, ...], parts: list[int], file: str, scope: Scope, liveness: Liveness) -> None:
        call, body = calls[parts[0]], calls[parts[0] + 1 : parts[-1]]
        words = [argument.text for argument in scope.expand(call.arguments)]
        if call.name == "if":
            taken = Liveness.DEAD
            for start, end in itertools.pairwise(parts):
                condition = Condition(scope.expand(calls[start].arguments), scope, self._exists, self.targets)
                truth = Liveness.LIVE if calls[start].name == "else" else condition.evaluate()
                if branch := min(liveness, truth, Liveness(Liveness.LIVE - taken)):
                    self._block(calls[start + 1 : end], file, scope, branch)
                taken = max(taken, truth)
        elif call.name == "foreach" and words:
            for item in loop_items(scope, words[1:]):
                scope.values[words[0]] = item
                try:
                    self._block(body, file, scope, liveness)
                except _Leave as leave:
                    if leave.args[0] == "return":
                        raise
                    if leave.args[0] == "break":
                        break
        elif call.name != "while" and words:
            self._functions[words[0].lower()] = (call.name, file, words[1:], body)

    def _command(self, words: list[str], scope: Scope, origin: Origin) -> None:
        name, liveness = origin.call.name, origin.liveness
        if name in ("set", "list", "file"):
            self._note_sources(words, scope, origin)
        if name in self._functions:
            self._call(name, words, scope, liveness)
        elif name in ("return", "break", "continue") and liveness == Liveness.LIVE:
            raise _Leave(name)
        elif name == "option":
            self.declared_options.add(words[0])
            scope.cache.setdefault(words[0], words[2] if len(words) > 2 else "OFF")
        elif name in ("set", "unset"):
            self._set(words, scope, liveness)
        elif name in ("list", "string"):
            variable, value = (list_command if name == "list" else string_command)(scope, words)
            dropped = set(scope.items(variable)) - set(value.split(";")) if name == "list" else ()
            self.removed.update(filter(None, (self._inner(item, scope) for item in dropped)))
            scope.values[variable] = value
        elif name == "file" and words[0] in ("GLOB", "GLOB_RECURSE"):
            found = [path for pattern in words[2:] for path in self._glob(pattern, scope, words[0] != "GLOB")]
            self._named_by.update(dict.fromkeys(found, origin))
            scope.values[words[1]] = ";".join(map(_absolute, found))
        elif name == "project":
            scope.values["PROJECT_SOURCE_DIR"] = scope.values["CMAKE_CURRENT_SOURCE_DIR"]
        elif name == "include":
            modules = [f"{folder}/{words[0]}.cmake" for folder in scope.items("CMAKE_MODULE_PATH")]
            for path in filter(None, (self._inner(candidate, scope) for candidate in [words[0], *modules])):
                self._file(path, scope, liveness)
        elif name == "add_subdirectory":
            folder = self._inner(words[0], scope)
            if folder and self.enters(folder):
                self._folder(folder, scope.child(), liveness)
        elif _PROBES.fullmatch(name):
            for word in (words[0], words[-1]):
                scope.values.setdefault(word, UNKNOWN)
        else:
            self._target_command(words, scope, origin)

    def _set(self, words: list[str], scope: Scope, liveness: Liveness) -> None:
        name, *values = words
        if "CACHE" in values:
            if "FORCE" in values or name not in scope.cache:
                scope.cache[name] = ";".join(values[: values.index("CACHE")])
            return
        if values[-1:] == ["PARENT_SCOPE"]:
            scope, values = scope.parent or scope, values[:-1]
        value = ";".join(values)
        is_list_of_sources = any(item.endswith(".cu") for item in values)
        scope.values[name] = (
            value if liveness == Liveness.LIVE or is_list_of_sources or value == scope.get(name) else UNKNOWN
        )

    def _call(self, name: str, words: list[str], scope: Scope, liveness: Liveness) -> None:
        kind, file, parameters, body = self._functions[name]
        inner = scope.child() if kind == "function" else scope
        inner.values.update(zip(parameters, words, strict=False))
        inner.values.update(ARGV=";".join(words), ARGN=";".join(words[len(parameters) :]))
        with suppress(_Leave):
            self._block(body, file, inner, liveness)

    def _target_command(self, words: list[str], scope: Scope, origin: Origin) -> None:
        name = origin.call.name
        if name in ("add_library", "target_sources", "ggml_add_backend_library"):
            target = self.targets.setdefault(words[0], Target())
            target.is_complete &= not any(UNKNOWN in word for word in words)
            for path in (self._inner(word, scope) for word in words if word.endswith(".cu")):
                if path:
                    named = self._named_by.get(path, origin)
                    target.sources[path] = named._replace(liveness=min(named.liveness, origin.liveness))
        elif name in ("add_compile_definitions", "add_definitions", "add_compile_options"):
            given = words if name == "add_compile_definitions" else [w for w in words if w.startswith("-D")]
            self.common_definitions.update((word.removeprefix("-D"), origin) for word in given)
        elif name in ("target_compile_definitions", "target_compile_options"):
            given = [w for w in words[2:] if name == "target_compile_definitions" or w.startswith("-D")]
            definitions = {w.removeprefix("-D"): origin for w in given if w not in ("PUBLIC", "PRIVATE", "INTERFACE")}
            self.targets.setdefault(words[0], Target()).definitions.update(definitions)
            if words[:2] == ["ggml-base", "PUBLIC"]:  # every back end links to it
                self.common_definitions.update(definitions)

    def _note_sources(self, words: list[str], scope: Scope, origin: Origin) -> None:
        for path in (self._inner(word, scope) for word in words if word.endswith(".cu")):
            if path:
                first = self._named_by.setdefault(path, origin)
                self._named_by[path] = first._replace(liveness=min(first.liveness, origin.liveness))

    def _inner(self, path: str, scope: Scope) -> str | None:
        """`path` relative to the tree, or None where it is unknown or outside."""
        full = posixpath.normpath(posixpath.join(scope.values.get("CMAKE_CURRENT_SOURCE_DIR", _ROOT), path))
        return full.removeprefix(f"{_ROOT}/") if full.startswith(f"{_ROOT}/") and UNKNOWN not in full else None

    def _exists(self, path: str) -> Liveness:
        inner = self._inner(path, self.scope) if path.startswith(_ROOT) else None
        if inner is None or not posixpath.splitext(inner)[1]:
            return Liveness.MAYBE
        return Liveness.LIVE if self.tree.get(inner) else Liveness.DEAD

    def _glob(self, pattern: str, scope: Scope, recursive: bool) -> list[str]:
        inner = self._inner(pattern, scope)
        if inner is None or pattern.isupper():
            return []
        folder = posixpath.dirname(re.split(r"[*?[]", inner)[0])
        if folder not in self._listings:
            self._listings[folder] = self.tree.paths(folder)
        depth = inner.count("/")
        return [p for p in self._listings[folder] if (recursive or p.count("/") == depth) and fnmatchcase(p, inner)]


def _absolute(path: str) -> str:
    return f"{_ROOT}/{path}".rstrip("/")
