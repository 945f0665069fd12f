"""Follows includes and conditions as the preprocessor would, and notes in a HipView what it meets."""

import re
from typing import NamedTuple, Protocol

from patchkit.ggml.backend import Backend
from patchkit.ggml.names import is_system_header
from patchkit.ggml.seen import Include, Place, SeenFile
from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness, parse_define, walk
from patchkit.syntax.c.expressions import Macro, Macros
from patchkit.syntax.c.masking import Directive

_INCLUDE = re.compile(r'include\s*(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)')
_DEVICE_HEADER = re.compile(r"hip/hip_(runtime|fp16|bf16|fp8|cooperative_groups)\.h")
"""Each of these brings in ROCm's device functions."""
_DEEPEST_INCLUDE = 40  # ends headers that include each other without a guard


class _Effect(NamedTuple):
    """What reading a header leaves behind."""

    known: dict[str, Macro | None]
    read_once: set[str]
    history: int
    is_past_rocm: Liveness
    ceiling: Liveness


class View(Protocol):
    """What a reader asks about the tree, and where it notes what it meets. hipview.py describes each."""

    tree: Tree
    backend: Backend
    shim: str
    files: dict[str, SeenFile]
    includes: dict[tuple[str, int], Include]
    unread_headers: dict[tuple[str, int], Include]
    defines: dict[str, dict[tuple[str, int], tuple[Macro, Place]]]
    defined_either_way: set[str]
    is_early: dict[str, set[Liveness]]

    def macros(self, side: str) -> Macros: ...

    def find_header(self, header: str, beside: str | None) -> str | None: ...

    def namesakes(self, header: str) -> list[str]: ...


class Reader:
    """Preprocesses the sources for one side. Most start with the same headers, whose effect is worked out once."""

    def __init__(self, view: View, side: str) -> None:
        self.view, self.side = view, side
        self.macros = view.macros(side)
        self.initial = self.macros.known
        self.effects: dict[tuple[str, Liveness, int, Liveness, Liveness], _Effect] = {}
        self.source = ""
        self.read_once: set[str] = set()
        self.perhaps_defined: set[str] = set()
        self.history = 0
        """A hash of the `#define`s so far: equal hashes mean equal macros."""
        self.is_past_rocm = Liveness.DEAD
        self.ceiling = Liveness.LIVE
        """MAYBE once something was not read that may define macros: they can change all that follows."""

    def read_source(self, path: str, liveness: Liveness) -> None:
        self.source, self.history, self.is_past_rocm = path, 0, Liveness.DEAD
        self.read_once, self.perhaps_defined = set(), set()
        self.macros.known = dict(self.initial)
        self.ceiling = Liveness.MAYBE if self.view.backend.unread_macros else Liveness.LIVE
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
        key = (path, liveness, self.history, self.is_past_rocm, self.ceiling)
        if key in self.effects:
            effect = self.effects[key]
            self.macros.known = dict(effect.known)
            self.read_once |= effect.read_once
            self.history, self.is_past_rocm, self.ceiling = effect.history, effect.is_past_rocm, effect.ceiling
            return
        read_before = set(self.read_once)
        lives = []
        for stretch in walk(file.directives, len(file.code), self.macros, liveness):
            lives.append(min(stretch.liveness, self.ceiling))
            if stretch.liveness and stretch.directive:
                self._obey(Place(file, stretch.directive.start, stretch.liveness), stretch.directive, depth)
        file.record(self.side, tuple(lives))
        self.view.defined_either_way.update(filter(self.macros.defined, self.perhaps_defined))
        if depth:
            newly_read = self.read_once - read_before
            self.effects[key] = _Effect(
                dict(self.macros.known), newly_read, self.history, self.is_past_rocm, self.ceiling
            )

    def _obey(self, place: Place, directive: Directive, depth: int) -> None:
        if directive.name == "include":
            include = self._note_include(place._replace(liveness=min(place.liveness, self.ceiling)), directive)
            if include.path:
                self._read(include.path, place.liveness, depth + 1)
            elif _DEVICE_HEADER.fullmatch(include.header):
                self.is_past_rocm = max(self.is_past_rocm, place.liveness)
            elif (place.file.path, place.offset) in self.view.unread_headers:
                self.ceiling = Liveness.MAYBE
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
        include = Include("", None, place)  # a macro gives the name
        if found and found["quoted"]:
            include = Include(found["quoted"], self.view.find_header(found["quoted"], place.file.path), place)
        elif found:
            include = Include(found["angled"], self.view.find_header(found["angled"], None), place)
        if include.path or is_system_header(include.header):
            return include
        if not (found and found["angled"]) or self.view.namesakes(include.header):
            self.view.unread_headers[place.file.path, place.offset] = include
        return include

    def _note_define(self, place: Place, directive: Directive) -> None:
        parsed = parse_define(directive.argument)
        if parsed is None:
            return
        name, macro = parsed
        if place.liveness == Liveness.MAYBE:
            self.perhaps_defined.add(name)
        if self.source != self.view.shim:  # no compiler reads the shim by itself
            self.view.is_early[name].add(self.is_past_rocm.opposite)
        known, where = self.view.defines[name], (place.file.path, place.offset)
        if where not in known or known[where][1].liveness < place.liveness:
            known[where] = macro, place
