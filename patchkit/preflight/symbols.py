"""Settles what only the linker would mind, from the symbols of a few objects that hold no GPU code."""

import re
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.frontend import side_flags, syntax_check_flags
from patchkit.build.includes import closures
from patchkit.errors import raise_if_disk_full
from patchkit.faults.model import Problem, Verdict
from patchkit.ggml.predefined import HOST
from patchkit.preflight.run import Preflight
from patchkit.support.files import decode
from patchkit.syntax.c.conditions import parse_define
from patchkit.syntax.c.pasting import can_paste
from patchkit.syntax.languages import is_gpu_source

_LISTED = re.compile(r"(?m)^[0-9a-f ]{16} ([A-Za-z]) (.*)$")
_DEFINE = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+((?:.*\\\r?\n)*.*)")


@dataclass(frozen=True)
class _Symbols:
    defined: frozenset[str]
    lacking: frozenset[str]


class Linker:
    def __init__(self, preflight: Preflight, commands: Sequence[CompileCommand]) -> None:
        self.preflight, self.commands = preflight, commands
        self._naming = cache(self._sources_naming)
        self._objects: dict[CompileCommand, _Symbols | None] = {}
        self._text = cache(lambda path: decode(path.read_bytes()) if path.is_file() else "")

    def verdict(self, problem: Problem, absent: Path | None) -> tuple[Verdict, str]:
        """With the symbol that the link would miss. `absent` is the source that the finding says is not compiled."""
        if any(command.file == absent for command in self.commands):
            return Verdict.CLEARED, ""
        objects = self._compiled(self._naming(problem.names))
        defined = {symbol for one in objects if one for symbol in one.defined}
        missed = {symbol for one in objects if one for symbol in one.lacking} - defined
        if problem.names:
            missed = {symbol for symbol in missed if _is_of(symbol, problem.names)}
        if missed and absent:
            (own,) = self._compiled([self._command_for(absent)])
            if own is not None:
                missed &= own.defined
            elif not problem.is_error:
                return Verdict.OPEN, ""
        if None in objects:
            return Verdict.OPEN, ""
        if missed:
            return Verdict.CONFIRMED, min(missed)
        return Verdict.CLEARED, ""

    def _command_for(self, path: Path) -> CompileCommand:
        """That of its nearest neighbour."""
        gpu = [command for command in self.commands if command.is_hip and is_gpu_source(command.file.name)]
        model = max(gpu, key=lambda command: len(set(command.file.parents) & set(path.parents)))
        argv = [str(path) if word.endswith(model.file.name) else word for word in model.argv]
        return replace(model, file=path, argv=tuple(argv))

    @cached_property
    def _closures(self) -> dict[CompileCommand, set[Path]]:
        return closures(self.commands)

    def _sources_naming(self, names: tuple[str, ...]) -> list[CompileCommand]:
        """The sources that could define or call one of the functions; all of them, where no name is known."""
        if not names:
            return [command for command in self.commands if command.is_hip]
        leads = self._with_macros(names)
        mention = re.compile(rf"\b(?:{'|'.join(leads)})\b")
        naming = {path for path in self._files if any(lead in self._text(path) for lead in leads)}
        naming = {path for path in naming if mention.search(self._text(path))}
        chosen = []
        seen: set[Path] = set()
        for command, files in self._closures.items():
            # A header means the same to each source, unless that source has macros of its own.
            news = files & naming if _DEFINE.search(self._text(command.file)) else (files & naming) - seen
            if news:
                chosen.append(command)
                seen |= news
        return chosen

    @cached_property
    def _files(self) -> set[Path]:
        return set().union(*self._closures.values())

    def _with_macros(self, names: Collection[str]) -> list[str]:
        """The names, and every macro that can lead to one."""
        texts = [self._text(path) for path in self._files]
        macros = [parsed for text in texts for found in _DEFINE.findall(text) if (parsed := parse_define(found))]
        leads = list(names)
        pasting = {name: macro for name, macro in macros if "##" in (macro.body or "")}
        leads += [name for name, macro in pasting.items() if any(can_paste(macro, own, texts) for own in names)]
        for lead in leads:  # the list grows as the loop runs
            for name, macro in macros:
                if name not in leads and lead in (macro.body or "") and re.search(rf"\b{lead}\b", macro.body or ""):
                    leads.append(name)
        return leads

    def _compiled(self, commands: Sequence[CompileCommand]) -> list[_Symbols | None]:
        """None for a source that does not compile."""
        pending = [command for command in commands if command not in self._objects]
        self._objects.update(self.preflight.for_each(self._symbols, pending))
        return [self._objects[command] for command in commands]

    def _symbols(self, command: CompileCommand) -> _Symbols | None:
        """With the build's own optimisation, which may drop a call that is never reached."""
        flags = [flag for flag in syntax_check_flags(command) if flag != "-fsyntax-only"]
        if command.is_hip:
            flags += side_flags(command, HOST)
        with tempfile.TemporaryDirectory(prefix="patchkit-symbols-") as scratch:
            output = f"{scratch}/host.o"
            result = self.preflight.execute([*flags, "-w", "-c", str(command.file), "-o", output], command.directory)
            if result.ok:
                result = self.preflight.execute(["nm", "--demangle", "--extern-only", output], command.directory)
        if not result.ok:
            raise_if_disk_full(result.output)
            return None
        listed = _LISTED.findall(result.output)
        return _Symbols(
            frozenset(symbol for kind, symbol in listed if kind not in "Uwv"),
            frozenset(symbol for kind, symbol in listed if kind == "U"),
        )


def _is_of(symbol: str, names: Iterable[str]) -> bool:
    """The host's symbol for a kernel has a prefix."""
    return any(re.search(rf"(?:^|[\s:*&]|__device_stub__){name}(?:[<(\[]|$)", symbol) for name in names)
