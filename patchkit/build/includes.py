"""Follows a source's includes through the build's own folders, to tell when its result can be reused."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from patchkit.build.compile_commands import CompileCommand
from patchkit.support.files import decode
from patchkit.syntax.c.masking import code_only

_INCLUDE = re.compile(rb'(?m)^[ \t]*#[ \t]*include(?:_next)?[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\w))')
_LEADING_INCLUDE = re.compile(r'\s*(?:#\s*pragma\s+once|#\s*include\s*(<[^>\n]+>|"[^"\n]*"))')
_ONLY_INSTANCES = re.compile(r"(?:\s*+DECL_\w+\([^()#]*\);?)+\s*")
_SEARCH_FLAGS = ("-I", "-iquote", "-isystem")
_DEEPEST_OPENING = 10  # ends headers that begin by including each other


class Opening(NamedTuple):
    """The own headers that a source begins with, before any code or macro of its own. They can be precompiled."""

    header: Path | None = None
    guarded: tuple[Path, ...] = ()
    """Those with `#pragma once`, outermost first."""
    rest: str = ""
    """The source without its include of `header`."""
    only_instantiates: bool = False


def flag_values(command: CompileCommand, flags: tuple[str, ...]) -> tuple[Path, ...]:
    paths = []
    for word, following in itertools.pairwise([*command.argv, ""]):
        for flag in flags:
            if word.startswith(flag):
                paths.append(command.directory / (word.removeprefix(flag) or following))
    return tuple(paths)


def _is_of_the_system(folder: Path) -> bool:
    return folder.is_relative_to("/usr/include") or (folder / "hip/hip_version.h").exists()


class Includes:
    """Conditions are ignored: a header too many only makes the key stricter."""

    def __init__(self, command: CompileCommand) -> None:
        # ROCm's own headers are part of the compiler's identity.
        self.folders = [folder for folder in flag_values(command, _SEARCH_FLAGS) if not _is_of_the_system(folder)]
        self.forced = tuple(path for path in flag_values(command, ("-include",)) if path.is_file())
        self._read = cache(self._read_file)
        self.opening = cache(self._opening)

    def _find(self, name: str, *first: Path) -> Path | None:
        for folder in [*first, *self.folders]:
            path = os.path.join(folder, name)
            if os.path.isfile(path):
                return Path(os.path.normpath(path))
        return None

    def _read_file(self, path: Path) -> tuple[str | None, tuple[Path, ...]]:
        """The file's hash, or None where it computes an include's name; and the files that it includes."""
        data = _contents(path)
        content: str | None = hashlib.sha256(data).hexdigest()
        paths = []
        for quoted, angled, computed in _INCLUDE.findall(data):
            if computed:
                content = None
            elif quoted:
                paths.append(self._find(os.fsdecode(quoted), path.parent))
            else:
                paths.append(self._find(os.fsdecode(angled)))
        return content, tuple(filter(None, paths))

    def closure(self, source: Path) -> dict[Path, str | None]:
        seen: dict[Path, str | None] = {}
        pending = [source, *self.forced]
        while pending:
            path = pending.pop()
            if path not in seen:
                seen[path], included = self._read(path)
                pending += included
        return seen

    def _opening(self, source: Path, depth: int = 0) -> Opening:
        if depth >= _DEEPEST_OPENING:
            return Opening()
        text = decode(_contents(source))
        code, position = code_only(text), 0
        while found := _LEADING_INCLUDE.match(code, position):
            position = found.end()
            if found[1] and found[1][0] == '"':
                header = self._find(text[found.start(1) + 1 : found.end(1) - 1], source.parent)
                if header is None:
                    break
                rest = text[: text.rfind("#", 0, found.start(1))] + text[position:]
                inner = self.opening(header, depth + 1)
                guarded = inner.guarded
                if re.search(rb"#\s*pragma\s+once", header.read_bytes()):
                    guarded = (header, *guarded)
                return Opening(header, guarded, rest, bool(_ONLY_INSTANCES.fullmatch(code, position)))
        return Opening()


def _contents(path: Path) -> bytes:
    if not path.is_file():
        return b""
    return path.read_bytes()


def closures(commands: Iterable[CompileCommand]) -> dict[CompileCommand, set[Path]]:
    """Each source with the project's headers that it may include."""
    readers: dict[tuple[tuple[Path, ...], ...], Includes] = {}
    found = {}
    for command in commands:
        key = (flag_values(command, _SEARCH_FLAGS), flag_values(command, ("-include",)))
        if key not in readers:
            readers[key] = Includes(command)
        found[command] = set(readers[key].closure(command.file))
    return found
