"""The text that a HIP build compiles: its sources, their includes, and the branches that are taken."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from patchkit.ggml.backend import Backend, read_backend
from patchkit.ggml.gpus import one_per_family
from patchkit.ggml.layout import BACKEND_MACROS, Layout, hip_macro
from patchkit.ggml.predefined import ANY_GPU, HOST, predefined
from patchkit.ggml.rocm import Rocm
from patchkit.ggml.seen import Place, SeenFile
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness, parse_define, walk
from patchkit.syntax.c.expressions import Macro, Macros
from patchkit.syntax.c.masking import Directive
from patchkit.syntax.cmake.variables import UNKNOWN
from patchkit.syntax.languages import is_gpu_source

_INCLUDE = re.compile(r'include\s*(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)')
_DEEPEST_INCLUDE = 40  # ends headers that include each other without a guard


class Include(NamedTuple):
    header: str
    """As it is written."""
    path: str | None
    """The tree's file of that name."""
    place: Place


class HipView:
    def __init__(
        self, tree: Tree, layout: Layout, setting: Setting, rocm: Rocm | None = None, only: Collection[str] = ()
    ) -> None:
        """`only` narrows the view to those sources, provided that HIP compiles one of them."""
        self.tree, self.layout, self.setting = tree, layout, setting
        self.rocm = rocm or Rocm(setting.rocm)
        self.backend = read_backend(tree, layout, "hipblas", setting)
        self.shim = layout.shim(tree)
        self.sources = self._sources()
        self.given = self._given_macros()
        self.files: dict[str, SeenFile] = {}
        self.includes: dict[tuple[str, int], Include] = {}
        self.defines: dict[str, dict[tuple[str, int], tuple[Macro, Place]]] = defaultdict(dict)
        self.defined_either_way: set[str] = set()
        """Macros that each branch of an undecided `#if` defines."""
        self._mentions: dict[str, list[Place]] = {}
        roots = [path for path in only if path in self.sources] or list(self.sources)
        for side in [HOST, *(one_per_family(setting.gpu_targets) or [ANY_GPU])]:
            reader = _Reader(self, side)
            for path in roots:
                reader.read_source(path, self.sources[path])
            reader.read_source(self.shim, Liveness.LIVE)

    def of_tree(self, tree: Tree) -> "HipView":
        return HipView(tree, self.layout, self.setting, self.rocm)

    def on_rocm(self, version: str) -> "HipView":
        return HipView(self.tree, self.layout, replace(self.setting, rocm=version))

    @cached_property
    def cuda(self) -> Backend:
        return read_backend(self.tree, self.layout, "cuda", self.setting)

    @cached_property
    def hip_macro(self) -> str:
        """The spelling of "this is HIP" that the build defines."""
        for name in BACKEND_MACROS["hip"]:
            if name in self.given:
                return name
        return hip_macro(self.tree)

    @cached_property
    def include_folders(self) -> list[str]:
        usual = [self.layout.sources, posixpath.normpath(self.layout.path("../include"))]
        return list(dict.fromkeys([*usual, *self.backend.include_folders]))

    @cached_property
    def words(self) -> frozenset[str]:
        """Every identifier in its files, compiled or not."""
        return frozenset().union(*(file.words for file in self.files.values()))

    def _sources(self) -> dict[str, Liveness]:
        if self.backend.sources:
            return {path: origin.liveness for path, origin in self.backend.sources.items()}
        return dict.fromkeys(filter(is_gpu_source, self.layout.cuda_files(self.tree)), Liveness.LIVE)

    def _given_macros(self) -> dict[str, Macro]:
        given, outer = {}, self.backend.outer
        for definition, origin in (outer.definitions | self.backend.definitions).items():
            name, equals, value = definition.partition("=")
            macro = Macro(value if equals else "1", certain=origin.liveness == Liveness.LIVE)
            if UNKNOWN in value:
                macro = replace(macro, body=None)
            given[name] = macro
        flags = " ".join(outer.variables.get(name, "") for name in ("CMAKE_HIP_FLAGS", "CMAKE_CXX_FLAGS"))
        given |= {name: Macro(value or "1") for name, value in re.findall(r"-D\s*(\w+)(?:=(\S+))?", flags)}
        if not any(name in given for name in BACKEND_MACROS["hip"]):
            given[hip_macro(self.tree)] = Macro("1")
        return given

    def macros(self, side: str) -> Macros:
        """Those that a source starts with."""
        macros = predefined(side, self.rocm.hip_version)
        macros.known |= self.given
        return macros

    def find_header(self, header: str, beside: str | None) -> str | None:
        folders = self.include_folders
        if beside is not None:
            folders = [posixpath.dirname(beside), *folders]
        for folder in folders:
            path = posixpath.normpath(posixpath.join(folder, header))
            if not path.startswith(("..", "/")) and "\0" not in path and self.tree.get(path):
                return path
        return None

    def place(self, file: SeenFile, offset: int) -> Place:
        index = bisect_right(file.ends, offset)
        if index < len(file.directives) and file.directives[index].start <= offset:
            return Place(file, offset, file.lives[index], file.directives[index])
        return Place(file, offset, file.lives[index])

    def search(self, pattern: re.Pattern[str], *words: str) -> Iterator[tuple[re.Match[str], Place]]:
        """Matches in text that is, or may be, compiled. Only files that have one of `words` are searched."""
        for file in self.files.values():
            if not file.words.isdisjoint(words):
                for match in pattern.finditer(file.code):
                    place = self.place(file, match.start())
                    if place.liveness:
                        yield match, place

    def mentions(self, name: str) -> list[Place]:
        """In text that is, or may be, compiled."""
        if name not in self._mentions:
            places = [self.place(file, offset) for file in self.files.values() for offset in file.offsets_of(name)]
            self._mentions[name] = [place for place in places if place.liveness]
        return self._mentions[name]

    def definitions_of(self, name: str) -> list[tuple[Macro, Place]]:
        return list(self.defines.get(name, {}).values())

    def defined(self, name: str) -> Liveness:
        if name in self.defined_either_way:
            return Liveness.LIVE
        if name in self.given:
            return Liveness.of(self.given[name].certain or None)
        return max((place.liveness for _, place in self.definitions_of(name)), default=Liveness.DEAD)


class _Effect(NamedTuple):
    """What reading a header leaves behind."""

    known: dict[str, Macro | None]
    read_once: set[str]
    history: int


class _Reader:
    """Preprocesses the sources for one side. Most start with the same headers, whose effect is worked out once."""

    def __init__(self, view: HipView, side: str) -> None:
        self.view, self.side = view, side
        self.macros = view.macros(side)
        self.initial = self.macros.known
        self.effects: dict[tuple[str, Liveness, int], _Effect] = {}
        self.source = ""
        self.read_once: set[str] = set()
        self.perhaps_defined: set[str] = set()
        self.history = 0
        """A hash of the `#define`s so far: equal hashes mean equal macros."""

    def read_source(self, path: str, liveness: Liveness) -> None:
        self.source, self.history = path, 0
        self.read_once, self.perhaps_defined = set(), set()
        self.macros.known = dict(self.initial)
        self._read(path, liveness, 0)

    def _open(self, path: str) -> SeenFile | None:
        if path not in self.view.files:
            entry = self.view.tree.get(path)
            if entry is None:
                return None
            self.view.files[path] = SeenFile(path, entry.text, self.source)
        return self.view.files[path]

    def _read(self, path: str, liveness: Liveness, depth: int) -> None:
        file = self._open(path)
        if file is None or path in self.read_once or depth > _DEEPEST_INCLUDE:
            return
        key = (path, liveness, self.history)
        if key in self.effects:
            effect = self.effects[key]
            self.macros.known = dict(effect.known)
            self.read_once |= effect.read_once
            self.history = effect.history
            return
        read_before = set(self.read_once)
        lives = []
        for stretch in walk(file.directives, len(file.code), self.macros, liveness):
            lives.append(stretch.liveness)
            if stretch.liveness and stretch.directive:
                self._obey(Place(file, stretch.directive.start, stretch.liveness), stretch.directive, depth)
        file.record(self.side, tuple(lives))
        self.view.defined_either_way.update(filter(self.macros.defined, self.perhaps_defined))
        if depth:
            self.effects[key] = _Effect(dict(self.macros.known), self.read_once - read_before, self.history)

    def _obey(self, place: Place, directive: Directive, depth: int) -> None:
        if directive.name == "include":
            path = self._note_include(place, directive).path
            if path:
                self._read(path, place.liveness, depth + 1)
        elif directive.name == "pragma" and directive.argument == "once":
            self.read_once.add(place.file.path)
        elif directive.name in ("define", "undef"):
            self.history = hash((self.history, place.file.path, place.offset, place.liveness))
            if directive.name == "define":
                self._note_define(place, directive)

    def _note_include(self, place: Place, directive: Directive) -> Include:
        where = (place.file.path, place.offset)
        include = self.view.includes.get(where) or self._resolve(place, directive)
        if include.place.liveness < place.liveness:
            include = include._replace(place=place)
        self.view.includes[where] = include
        return include

    def _resolve(self, place: Place, directive: Directive) -> Include:
        found = _INCLUDE.search(place.file.text, directive.start, directive.end)
        if found is None:
            return Include("", None, place)  # a macro gives the name
        if found["quoted"]:
            return Include(found["quoted"], self.view.find_header(found["quoted"], place.file.path), place)
        return Include(found["angled"], self.view.find_header(found["angled"], None), place)

    def _note_define(self, place: Place, directive: Directive) -> None:
        parsed = parse_define(directive.argument)
        if parsed is None:
            return
        name, macro = parsed
        if place.liveness == Liveness.MAYBE:
            self.perhaps_defined.add(name)
        known, where = self.view.defines[name], (place.file.path, place.offset)
        if where not in known or known[where][1].liveness < place.liveness:
            known[where] = macro, place
