"""Follows a source's includes through the build's own folders, to tell when its result can be reused."""

import hashlib
import os
import re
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


class Opening(NamedTuple):
    """The own headers that a source begins with, before any code or macro of its own. They can be precompiled."""

    header: Path | None = None
    guarded: tuple[Path, ...] = ()
    """Those with `#pragma once`, outermost first."""
    rest: str = ""
    """The source without its include of `header`."""
    only_instantiates: bool = False


def flag_values(command: CompileCommand, flags: tuple[str, ...]) -> tuple[Path, ...]:
    pairs = zip(command.argv, [*command.argv[1:], ""], strict=True)
    values = (
        word.removeprefix(flag) or following for word, following in pairs for flag in flags if word.startswith(flag)
    )
    return tuple(command.directory / value for value in values)


class Includes:
    """Conditions are ignored: a header too many only makes the key stricter."""

    def __init__(self, command: CompileCommand) -> None:
        # ROCm's own headers are part of the compiler's identity.
        self.folders = tuple(
            f
            for f in flag_values(command, _SEARCH_FLAGS)
            if not f.is_relative_to("/usr/include") and not (f / "hip/hip_version.h").exists()
        )
        self.forced = tuple(path for path in flag_values(command, ("-include",)) if path.is_file())
        self._read = cache(self._read_file)
        self.opening = cache(self._opening)

    def _find(self, name: str, beside: Path | None) -> Path | None:
        paths = (os.path.join(folder, name) for folder in ([beside] if beside else []) + list(self.folders))
        return next((Path(os.path.normpath(path)) for path in paths if os.path.isfile(path)), None)

    def _read_file(self, path: Path) -> tuple[str | None, tuple[Path, ...]]:
        """The file's hash, or None where it computes an include's name; and the files that it includes."""
        data = path.read_bytes() if path.is_file() else b""
        found = _INCLUDE.findall(data)
        paths = (
            self._find(os.fsdecode(quoted or angled), path.parent if quoted else None) for quoted, angled, _ in found
        )
        is_computed = any(computed for _, _, computed in found)
        return None if is_computed else hashlib.sha256(data).hexdigest(), tuple(filter(None, paths))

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
        text = decode(source.read_bytes()) if source.is_file() and depth < 10 else ""
        code, position = code_only(text), 0
        while found := _LEADING_INCLUDE.match(code, position):
            position = found.end()
            if found[1] and found[1][0] == '"':
                header = self._find(text[found.start(1) + 1 : found.end(1) - 1], source.parent)
                if header is None:
                    break
                rest = text[: text.rfind("#", 0, found.start(1))] + text[position:]
                inner = self.opening(header, depth + 1)
                guarded = (header,) if re.search(rb"#\s*pragma\s+once", header.read_bytes()) else ()
                return Opening(header, guarded + inner.guarded, rest, bool(_ONLY_INSTANCES.fullmatch(code, position)))
        return Opening()
