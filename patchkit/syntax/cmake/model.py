"""Collects the targets of a configure run, from the commands that describe them."""

import re

from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.paths import TreePaths
from patchkit.syntax.cmake.targets import Directory, Flags, Origin, Target, by_visibility, merged, plain_words
from patchkit.syntax.cmake.variables import UNKNOWN, Scope, bare
from patchkit.syntax.languages import is_c_file, is_gpu_source

_FLAG_PREFIXES = {
    "compile_definitions": "-D",
    "include_directories": "-I",
    "compile_options": "",
    "definitions": "",
    "precompile_headers": "-include",
}
_MAKES_A_TARGET = ("add_library", "add_executable", "target_sources", "ggml_add_backend_library")
_SETS_PROPERTIES = re.compile(r"set_\w*propert(y|ies)")
_PROPERTY_THAT_MATTERS = re.compile(
    r"(INTERFACE_)?(SOURCES|COMPILE_(DEFINITIONS\w*|FLAGS|OPTIONS)|INCLUDE_DIRECTORIES|PRECOMPILE_HEADERS)"
    r"|HEADER_FILE_ONLY"
)
_FORCES_A_HEADER = re.compile(r"(?<![\w-])--?(include|imacros)|PRECOMPILE_HEADERS")


class Model:
    def __init__(self, paths: TreePaths) -> None:
        self.targets: dict[str, Target] = {}
        self.languages: dict[str, str] = {}
        """Of the sources that were given one."""
        self.doubts: Flags = {}
        """Flags that any target may have."""
        self.named_by: dict[str, Origin] = {}
        """The command that first put each source into a list."""
        self.doubted_sources: set[str] = set()
        """Those that may not be compiled, though they are listed."""
        self._paths = paths

    def describe(self, words: list[str], scope: Scope, directory: Directory, origin: Origin) -> bool:
        """Returns whether the command was understood."""
        command = origin.call.name
        subject = command.removeprefix("add_").removeprefix("target_")
        if command in _MAKES_A_TARGET:
            self._add_sources(self._target(words[0], directory), plain_words(words[1:]), scope, origin)
        elif command == "target_link_libraries":
            self._target(words[0], directory).links += map(bare, plain_words(words[1:]))
        elif subject in _FLAG_PREFIXES and command.startswith("target_") and UNKNOWN not in words[0]:
            target = self._target(words[0], directory)
            own, exported = by_visibility(words[1:])
            target.own_flags = merged(target.own_flags, self._flags(subject, own, scope, origin))
            target.exported_flags = merged(target.exported_flags, self._flags(subject, exported, scope, origin))
        elif subject in _FLAG_PREFIXES and not command.startswith("target_"):
            directory.flags = merged(directory.flags, self._flags(subject, plain_words(words), scope, origin))
        elif command == "remove_definitions":
            directory.flags |= {bare(word).replace("-D", "-U", 1): origin for word in words}
        elif _SETS_PROPERTIES.fullmatch(command):
            return self._set_properties(words, scope)
        else:
            return False
        return True

    def doubt(self, words: list[str], scope: Scope, directory: Directory, origin: Origin) -> None:
        """A command that was not understood may define any word that it has, and add any source."""
        origin = origin._replace(liveness=Liveness.MAYBE)
        text = " ".join(map(bare, words))
        names = re.findall(r"(?<![\w/.])(?:-D)?([A-Za-z_]\w*)(?![\w/.])", text)
        flags = {f"-D{name}={UNKNOWN}": origin for name in names}
        is_property = bool(_SETS_PROPERTIES.fullmatch(origin.call.name))
        values = words
        if is_property:
            values = words[[bool(_PROPERTY_THAT_MATTERS.fullmatch(word)) for word in words].index(True) :]
        has_unknown = any(UNKNOWN in word for word in values)
        if _FORCES_A_HEADER.search(text) or (is_property and has_unknown and "COMPILE_" in text):
            flags[UNKNOWN] = origin
        if "INCLUDE_DIRECTORIES" in text:
            flags[f"-I{UNKNOWN}"] = origin
        if "HEADER_FILE_ONLY" in text:
            self.doubted_sources.update(self._paths.gpu_sources(words, scope))
        may_add_sources = not is_property or "SOURCES" in text
        named = [self.targets[word] for word in words if word in self.targets]
        for target in named:
            target.own_flags = merged(flags, target.own_flags)
            target.exported_flags = merged(flags, target.exported_flags)
            target.knows_its_sources &= not may_add_sources
        if named:
            return
        if is_property and UNKNOWN in flags and not self._paths.gpu_sources(words, scope):
            directory.flags = merged(flags, directory.flags)  # for files, or a folder, that HIP may not compile
        else:
            self.doubts = merged(flags, self.doubts)
        if may_add_sources and (has_unknown or any(map(is_gpu_source, words))):
            directory.is_complete = False

    def _set_properties(self, words: list[str], scope: Scope) -> bool:
        if "LANGUAGE" in words[:-1]:
            language = words[words.index("LANGUAGE") + 1]
            paths = [self._paths.inner(word, scope) for word in words if is_c_file(word)]
            self.languages |= dict.fromkeys(filter(None, paths), language)
        return not any(map(_PROPERTY_THAT_MATTERS.fullmatch, words))

    def _target(self, name: str, directory: Directory) -> Target:
        return self.targets.setdefault(bare(name), Target(directory))

    def _add_sources(self, target: Target, words: list[str], scope: Scope, origin: Origin) -> None:
        for word in words:
            path = self._paths.inner(word, scope)
            if UNKNOWN in word and (is_gpu_source(word) or not re.search(r"\.\w+$", word)):
                target.knows_its_sources = False
            elif path and is_gpu_source(path):
                named = self.named_by.get(path, origin)._replace(liveness=origin.of_word(word).liveness)
                if path not in target.sources or target.sources[path].liveness < named.liveness:
                    target.sources[path] = named
            elif path and is_c_file(path):
                target.other_sources[path] = origin.of_word(word)
        if origin.call.name == "ggml_add_backend_library":
            target.links.append("ggml-base")  # as ggml's function does, where the file that defines it was not read
        elif words[:1] == ["ALIAS"]:
            target.links += words[1:]

    def _flags(self, subject: str, words: list[str], scope: Scope, origin: Origin) -> Flags:
        prefix = _FLAG_PREFIXES[subject]
        flags = {}
        for word in words:
            value: str | None = bare(word).removeprefix(prefix)
            if prefix == "-I" and UNKNOWN not in word:
                value = self._paths.inner(word, scope)
            elif prefix == "-I":
                value = UNKNOWN
            if value is not None:
                flags[prefix + value] = origin.of_word(word)
        return flags
