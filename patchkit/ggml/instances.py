"""Whether the code that HIP compiles needs what a source defines: its template instances, or its functions."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import calls_of, effective_liveness, is_emitted, occurrence, strongest, usage
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.c.conditions import Liveness, parse_define
from patchkit.syntax.c.definitions import definitions
from patchkit.syntax.c.expressions import Macros, evaluate
from patchkit.syntax.c.tokens import line_end, line_start

_INSTANCE = re.compile(r"(?m)^\s*(DECL_\w+)\s*\(([^()]*)\)")
_INSTANCE_MACRO = re.compile(r"\bDECL_\w+")
_DISPATCH_WORD = re.compile(r"_case|_CASE|_switch_|_SWITCH_")
_DEEPEST_MACRO = 4  # ggml's extern lists nest two deep
Arguments = tuple[str, ...]


class Need(NamedTuple):
    liveness: Liveness
    callers: tuple[Place, ...] = ()


def is_defined_at(place: Place, name: str) -> bool:
    """Whether a function's body follows."""
    call = call_arguments(place.file.code, place.offset + len(name))
    if call is None:
        return False
    has_body = re.compile(r"\)\s*(?:const\s*|noexcept\s*)*\{").match(place.file.code, call[1])
    return bool(has_body) and occurrence(place, name).previous not in ("", ";", "{", "}", ")", "else")


class Needs:
    def __init__(self, view: HipView) -> None:
        self.view = view
        self._externs: dict[str, dict[Arguments, Liveness]] = {}
        self._dispatches: dict[str, list[tuple[str, Place]]] = {}

    def of_source(self, code: str) -> Need:
        needs = [self._of_instance(macro, _normal(given.split(","))) for macro, given in _INSTANCE.findall(code)]
        if not needs:
            needs = list(self._of_functions(code))
        liveness = max((need.liveness for need in needs), default=Liveness.DEAD)
        return Need(liveness, tuple(caller for need in needs for caller in need.callers))

    def _of_functions(self, code: str) -> Iterator[Need]:
        if re.search(r"(?m)^\s*template\s+\w", code):
            yield Need(Liveness.MAYBE)  # an instance that is written out cannot be traced to its users
        for found in definitions(code):
            is_local = re.search(r"\b(static|inline|template|__device__)\b", code[found.start : found.name_at])
            if found.kind != "function" or is_local:
                continue
            name = found.bare_name
            if not any(is_defined_at(place, name) for place in self.view.mentions(name)):
                callers = usage(self.view, name).places
                yield Need(strongest(callers), tuple(callers))

    def _of_instance(self, macro: str, arguments: Arguments) -> Need:
        """The compiler makes an instance by itself unless a declaration that HIP sees says `extern`."""
        declared = self._extern_liveness(macro, arguments)
        if not declared:
            return Need(Liveness.DEAD)
        types = [argument for argument in arguments if argument.startswith("GGML_TYPE_")]
        # Without types, the head sizes come first, and the rest is computed by templates.
        words = [re.escape(word.removeprefix("GGML_TYPE_")) for word in types or arguments[:2]]
        sought = re.compile(r"[<(,]\s*" + r"\s*,\s*".join(f"(?:GGML_TYPE_)?{word}" for word in words) + r"\s*[,)>]")
        dispatches = [place for line, place in self._dispatches_of(macro) if sought.search(line)]
        if not dispatches:
            return Need(min(declared, Liveness.of(not types)))
        callers = [self._as_compiled(place) for place in dispatches]
        return Need(min(declared, strongest(callers)), tuple(caller for caller in callers if caller.liveness))

    def _as_compiled(self, place: Place) -> Place:
        liveness = place.liveness and effective_liveness(self.view, place, "")
        if liveness and not is_emitted(self.view, place):
            liveness = Liveness.DEAD
        return place._replace(liveness=liveness)

    def _extern_liveness(self, macro: str, arguments: Arguments, depth: int = 0) -> Liveness:
        if macro not in self._externs:
            self._externs[macro] = {}
            for call in calls_of(self.view, macro):
                if occurrence(call.place, macro).previous == "extern":
                    self._expand(call.place, call.arguments, call.place.liveness, self._externs[macro])
        if self._externs[macro]:
            return self._externs[macro].get(arguments, Liveness.DEAD)
        parts = list(self._parts(macro, arguments))
        if parts and depth < _DEEPEST_MACRO:
            return max(self._extern_liveness(part, given, depth + 1) for part, given in parts)
        stem = macro.partition("_CASE")[0]
        if any(_has_extern(file.code, macro) for file in self.view.files.values() if macro in file.words):
            return Liveness.DEAD
        if any(_has_extern(file.code, stem) for file in self.view.files.values() if "extern" in file.words):
            return Liveness.LIVE  # the list is made with a macro of the same family
        return Liveness.MAYBE

    def _parts(self, name: str, arguments: Arguments) -> Iterator[tuple[str, Arguments]]:
        """The instances that a macro stands for, where it is written with another one."""
        for macro, _ in self.view.definitions_of(name):
            values = dict(zip(macro.parameters or (), arguments, strict=False))
            body = _substituted(macro.body or "", values)
            for found in _INSTANCE_MACRO.finditer(body):
                if call := call_arguments(body, found.end()):
                    yield found[0], _normal(call[0])

    def _expand(
        self, place: Place, arguments: list[str], liveness: Liveness, found: dict[Arguments, Liveness], depth: int = 0
    ) -> None:
        """Notes the arguments, with those of each use filled in where they stand in a macro."""
        parsed = place.directive and parse_define(place.directive.argument)
        if not parsed or depth > _DEEPEST_MACRO:
            key = _normal(arguments)
            found[key] = max(found.get(key, Liveness.DEAD), liveness)
            return
        name, macro = parsed
        for use in calls_of(self.view, name):
            values = dict(zip(macro.parameters or (), use.arguments, strict=False))
            filled = [_substituted(argument, values) for argument in arguments]
            self._expand(use.place, filled, min(liveness, use.place.liveness), found, depth + 1)

    def _dispatches_of(self, macro: str) -> list[tuple[str, Place]]:
        """The lines that choose among cases, compiled or not, in the files named after the macro's kernel."""
        family = macro.removeprefix("DECL_").partition("_")[0].lower()
        if family not in self._dispatches:
            self._dispatches[family] = []
            for file in self.view.files.values():
                if not posixpath.basename(file.path).startswith(family) or "template-instances/" in file.path:
                    continue
                for found in _DISPATCH_WORD.finditer(file.code):
                    line = file.code[line_start(file.code, found.start()) : line_end(file.code, found.start())]
                    if not re.search(r"DECL_|CONFIG", line):
                        self._dispatches[family].append((line, self.view.place(file, found.start())))
        return self._dispatches[family]


def _has_extern(code: str, macro: str) -> bool:
    return bool(re.search(rf"extern\s+{macro}", code))


def _substituted(text: str, values: dict[str, str]) -> str:
    filled = re.sub(r"\w+", lambda word: values.get(word[0], word[0]), text)
    return re.sub(r"\s*##\s*", "", filled)


def _normal(arguments: list[str]) -> Arguments:
    """With arithmetic worked out, so that `(8)/2` equals `4`."""
    normal = []
    for argument in arguments:
        value = evaluate(argument, Macros())
        normal.append(argument.strip() if value is None else str(value))
    return tuple(normal)
