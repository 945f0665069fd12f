"""The text that a HIP build compiles: its sources, their includes, and the branches that are taken."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from patchkit.ggml.backend import Backend, read_backend
from patchkit.ggml.gpus import one_per_family
from patchkit.ggml.layout import BACKEND_MACROS, Layout, hip_macro
from patchkit.ggml.predefined import ANY_GPU, HOST, predefined
from patchkit.ggml.reader import Reader
from patchkit.ggml.rocm import Rocm
from patchkit.ggml.seen import Include, Place, SeenFile
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.expressions import Macro, Macros
from patchkit.syntax.cmake.variables import UNKNOWN
from patchkit.syntax.languages import is_gpu_source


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
        self.is_early: dict[str, set[Liveness]] = defaultdict(set)
        """For each macro: whether it came before ROCm's device functions, in each source that defines it."""
        self._mentions: dict[str, list[Place]] = {}
        roots = [path for path in only if path in self.sources] or list(self.sources)
        for side in [HOST, *(one_per_family(setting.gpu_targets) or [ANY_GPU])]:
            reader = Reader(self, side)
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

    def macros_at_end(self) -> Macros:
        """For a source that is not read with its headers: what those of the other sources define."""
        macros = self.macros(ANY_GPU)
        for name in self.defines:
            macros.known.setdefault(name, Macro(certain=self.defined(name) == Liveness.LIVE))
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

    def defined_for_rocm(self, name: str) -> Liveness:
        """Whether ROCm's headers see it. ggml-common.h often includes one of them before the shim is read."""
        answers = self.is_early[name]
        if name in self.given or answers <= {Liveness.LIVE}:
            return self.defined(name)
        if answers == {Liveness.DEAD}:
            return Liveness.DEAD
        return Liveness.MAYBE
