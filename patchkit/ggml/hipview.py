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
        self,
        tree: Tree,
        layout: Layout,
        setting: Setting,
        rocm: Rocm | None = None,
        only: Collection[str] = (),
        target: Backend | None = None,
    ) -> None:
        """`only` narrows the view to those sources, provided that HIP compiles one of them.

        It is of ggml's back end, unless `target` is one of the project's own.
        """
        self.tree, self.layout, self.setting = tree, layout, setting
        self.rocm = rocm or Rocm(setting.rocm)
        self.is_ggml = target is None
        self.backend = target or read_backend(tree, layout, "hipblas", setting)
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
        self.unread_headers: dict[tuple[str, int], Include] = {}
        """Includes that may be of the project's own making, and were not found."""
        self._mentions: dict[str, list[Place]] = {}
        roots = [path for path in only if path in self.sources] or list(self.sources)
        for side in [HOST, *(one_per_family(setting.gpu_targets) or [ANY_GPU])]:
            reader = Reader(self, side)
            for path in roots:
                reader.read_source(path, self.sources[path])
            if self.is_ggml:
                reader.read_source(self.shim, Liveness.LIVE)
        if not self.is_ggml and self.shim not in self.files and self.files:
            self.shim = max(self.files, key=lambda path: self.files[path].code.count("#define cu"))

    @cached_property
    def parts(self) -> list["HipView"]:
        """This view, and one for each other HIP target, since each has its own flags and headers."""
        others = [HipView(self.tree, self.layout, self.setting, self.rocm, target=one) for one in self.backend.others]
        return [self, *others]

    @property
    def every_source(self) -> set[str]:
        return {path for part in self.parts for path in part.sources}

    @cached_property
    def linked_sources(self) -> list[str]:
        """Those that it does not read, and that may be linked with it: plain C++, and other targets."""
        plain = [path for path in self.tree.paths(self.layout.sources) if path.endswith((".c", ".cc", ".cpp"))]
        others = [path for target in self.backend.others for path in target.sources]
        listed = [path for path in self.backend.plain_sources if not path.endswith((".h", ".hpp", ".cuh"))]
        return sorted({*plain, *others, *listed} - set(self.files))

    def part_with(self, path: str) -> "HipView":
        return next((part for part in self.parts if path in part.files), self)

    @property
    def is_understood(self) -> bool:
        """Whether every source of macros was read."""
        return not self.unread_headers and not self.backend.unread_macros

    def of_tree(self, tree: Tree) -> "HipView":
        return HipView(tree, self.layout, self.setting, self.rocm)

    def with_macro(self, macro: str) -> "HipView":
        origin = next(iter(self.backend.sources.values()), None)
        flags = f"{self.backend.outer.variables.get('CMAKE_HIP_FLAGS', '')} -D{macro}"
        supposed = replace(self.setting, cmake={**self.setting.cmake, "CMAKE_HIP_FLAGS": flags})
        if self.is_ggml or origin is None:
            return HipView(self.tree, self.layout, supposed, self.rocm)
        target = replace(self.backend, flags=self.backend.flags | {f"-D{macro}": origin})
        return HipView(self.tree, self.layout, self.setting, self.rocm, target=target)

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
        if not self.is_ggml:
            return self.backend.include_folders
        usual = [self.layout.sources, posixpath.normpath(self.layout.path("../include"))]
        return list(dict.fromkeys([*usual, *self.backend.include_folders]))

    @cached_property
    def words(self) -> frozenset[str]:
        """Every identifier in its files, compiled or not."""
        return frozenset().union(*(file.words for file in self.files.values()))

    @cached_property
    def pasting_macros(self) -> list[Macro]:
        return [macro for known in self.defines.values() for macro, _ in known.values() if "##" in (macro.body or "")]

    def _sources(self) -> dict[str, Liveness]:
        if self.backend.sources:
            return {path: origin.liveness for path, origin in self.backend.sources.items()}
        return dict.fromkeys(filter(is_gpu_source, self.layout.cuda_files(self.tree)), Liveness.LIVE)

    def _given_macros(self) -> dict[str, Macro]:
        given: dict[str, Macro] = {}
        outer = self.backend.outer
        definitions = (outer.definitions | self.backend.definitions).items()
        for definition, origin in sorted(definitions, key=lambda pair: pair[1].liveness):
            name, equals, value = definition.partition("=")
            macro = Macro(value if equals else "1", certain=origin.liveness == Liveness.LIVE)
            if UNKNOWN in value:
                macro = replace(macro, body=None)
            given[name] = macro
        given |= {flag[2:]: Macro(certain=False) for flag in self.backend.flags if flag.startswith("-U")}
        flags = " ".join(outer.variables.get(name, "") for name in ("CMAKE_HIP_FLAGS", "CMAKE_CXX_FLAGS"))
        given |= {name: Macro(value or "1") for name, value in re.findall(r"-D\s*(\w+)(?:=(\S+))?", flags)}
        if self.is_ggml and not any(name in given for name in BACKEND_MACROS["hip"]):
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

    def namesakes(self, header: str) -> list[str]:
        """The tree's files that a header may be, through an include folder that was not seen."""
        return [path for path in self._possible_headers if path.endswith(f"/{header}")]

    @cached_property
    def _possible_headers(self) -> list[str]:
        return self.tree.paths(self.layout.cuda if self.backend.knows_include_folders else "")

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
