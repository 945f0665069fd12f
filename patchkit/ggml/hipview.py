"""The text that a HIP build compiles: its sources, their includes, and the branches that are taken."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from patchkit.ggml.backend import read_backend
from patchkit.ggml.layout import BACKEND_MACROS, Layout, hip_macro
from patchkit.ggml.predefined import compiler_passes
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness, parse_define, walk
from patchkit.syntax.c.expressions import Macro, Macros
from patchkit.syntax.c.masking import Directive, code_only, directives
from patchkit.syntax.c.tokens import line_number
from patchkit.syntax.cmake.variables import UNKNOWN

_INCLUDE = re.compile(r'include\s*(?:"([^"\n]+)"|<([^>\n]+)>)')
_DEEPEST_INCLUDE = 40


@lru_cache(maxsize=1024)
def _masked(text: str) -> tuple[str, tuple[Directive, ...]]:
    code = code_only(text)
    return code, tuple(directives(code))


@dataclass
class SeenFile:
    """A file is cut at its directives. `lives[i]` is the liveness of directive i and of the text before it."""

    path: str
    text: str
    code: str
    directives: tuple[Directive, ...]
    lives: list[Liveness]
    ends: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.ends = [directive.end for directive in self.directives]


class Place(NamedTuple):
    file: SeenFile
    offset: int
    liveness: Liveness
    directive: Directive | None = None

    @property
    def line(self) -> int:
        return line_number(self.file.text, self.offset)


class HipView:
    def __init__(self, tree: Tree, layout: Layout, setting: Setting, only: Collection[str] = ()) -> None:
        """`only` narrows the view to those sources, provided that HIP compiles them all."""
        self.tree, self.layout, self.setting = tree, layout, setting
        self.backend = read_backend(tree, layout, "hipblas", setting.cmake)
        self.shim = layout.shim(tree)
        self.files: dict[str, SeenFile] = {}
        self.defines: dict[str, dict[tuple[str, int], tuple[Macro, Place]]] = defaultdict(dict)
        self.defined_either_way: set[str] = set()
        self.foreign_includes: dict[tuple[str, int], tuple[str, Place]] = {}
        self.sources = {path: origin.liveness for path, origin in self.backend.sources.items()} or {
            path: Liveness.LIVE for path in layout.cuda_files(tree) if path.endswith(".cu")
        }
        self.given = self._given_macros()
        self._resolved: dict[tuple[str, int], tuple[str, str | None]] = {}
        roots = {path: self.sources[path] for path in only} if only and set(only) <= set(self.sources) else self.sources
        for macros in compiler_passes(setting, self.given):
            memo: dict[tuple[str, Liveness, int], tuple[dict[str, Macro | None], set[str], int]] = {}
            for path, liveness in [*roots.items(), (self.shim, Liveness.LIVE)]:
                _Unit(self, Macros(dict(macros.known), macros.is_undefined), memo).read(path, liveness)

    def _given_macros(self) -> dict[str, Macro]:
        given = {}
        for definition, origin in self.backend.definitions.items():
            name, equals, value = definition.partition("=")
            known_value = None if UNKNOWN in value else value if equals else "1"
            given[name] = Macro(known_value, certain=origin.liveness == Liveness.LIVE)
        flags = " ".join(self.setting.cmake.get(name, "") for name in ("CMAKE_HIP_FLAGS", "CMAKE_CXX_FLAGS"))
        given |= {name: Macro(value or "1") for name, value in re.findall(r"-D\s*(\w+)(?:=(\S+))?", flags)}
        if not any(name in given for name in BACKEND_MACROS["hip"]):
            given[hip_macro(self.tree)] = Macro("1")
        return given

    def open(self, path: str) -> SeenFile | None:
        if path not in self.files and (entry := self.tree.get(path)):
            text = entry.text
            code, found = _masked(text)
            self.files[path] = SeenFile(path, text, code, found, [Liveness.DEAD] * (len(found) + 1))
        return self.files.get(path)

    def included(self, file: SeenFile, directive: Directive) -> tuple[str, str | None]:
        """The name that an `#include` gives, and the tree's file of that name."""
        key = (file.path, directive.start)
        if key not in self._resolved:
            found = _INCLUDE.search(file.text, directive.start, directive.end)
            name = (found[1] or found[2]) if found else ""
            folders = [posixpath.dirname(file.path)] if found and found[1] else []
            folders += [self.layout.sources, self.layout.path("../include")]
            paths = (posixpath.normpath(posixpath.join(folder, name)) for folder in folders)
            inside = (path for path in paths if name and not path.startswith(("..", "/")) and "\0" not in path)
            self._resolved[key] = name, next((path for path in inside if self.tree.get(path)), None)
        return self._resolved[key]

    def place(self, file: SeenFile, offset: int) -> Place:
        index = bisect_right(file.ends, offset)
        inside = index < len(file.directives) and file.directives[index].start <= offset
        return Place(file, offset, file.lives[index], file.directives[index] if inside else None)

    def search(self, pattern: re.Pattern[str], clue: str = "") -> Iterator[tuple[re.Match[str], Place]]:
        """Matches in text that is, or may be, compiled. Files that lack `clue` are not searched."""
        for file in self.files.values():
            if clue in file.code:
                for match in pattern.finditer(file.code):
                    place = self.place(file, match.start())
                    if place.liveness:
                        yield match, place

    def defined(self, name: str) -> Liveness:
        if name in self.defined_either_way:
            return Liveness.LIVE
        if name in self.given:
            return Liveness.LIVE if self.given[name].certain else Liveness.MAYBE
        return max((place.liveness for _, place in self.defines.get(name, {}).values()), default=Liveness.DEAD)


class _Unit:
    """One source on one pass. Most sources start with the same headers, so `memo` keeps their effect."""

    def __init__(
        self,
        view: HipView,
        macros: Macros,
        memo: dict[tuple[str, Liveness, int], tuple[dict[str, Macro | None], set[str], int]],
    ) -> None:
        self.view, self.macros, self.memo = view, macros, memo
        self.once: set[str] = set()
        self.perhaps_defined: set[str] = set()
        self.history = 0

    def read(self, path: str, liveness: Liveness, depth: int = 0) -> None:
        file = self.view.open(path)
        if file is None or path in self.once or depth > _DEEPEST_INCLUDE:
            return
        key = (path, liveness, self.history)
        if key in self.memo:
            known, once, self.history = self.memo[key]
            self.macros.known = dict(known)
            self.once |= once
            return
        once_before = set(self.once)
        for index, stretch in enumerate(walk(file.directives, len(file.code), self.macros, liveness)):
            if stretch.liveness > file.lives[index]:
                file.lives[index] = stretch.liveness
            if stretch.liveness and stretch.directive:
                self._obey(Place(file, stretch.directive.start, stretch.liveness), stretch.directive, depth)
        self.view.defined_either_way.update(name for name in self.perhaps_defined if self.macros.defined(name))
        if depth:
            self.memo[key] = dict(self.macros.known), self.once - once_before, self.history

    def _obey(self, place: Place, directive: Directive, depth: int) -> None:
        view, where = self.view, (place.file.path, place.offset)
        if directive.name == "include":
            name, path = view.included(place.file, directive)
            if path:
                self.read(path, place.liveness, depth + 1)
            elif where not in view.foreign_includes or view.foreign_includes[where][1].liveness < place.liveness:
                view.foreign_includes[where] = name, place
        elif directive.name == "pragma" and directive.argument == "once":
            self.once.add(place.file.path)
        elif directive.name in ("define", "undef"):
            self.history = hash((self.history, where, place.liveness))
            if directive.name == "define" and (parsed := parse_define(directive.argument)):
                known = view.defines[parsed[0]]
                if place.liveness == Liveness.MAYBE:
                    self.perhaps_defined.add(parsed[0])
                if where not in known or known[where][1].liveness < place.liveness:
                    known[where] = parsed[1], place
