"""Whether the code that HIP compiles needs what a source defines: its template instances, or its functions.

A call is matched by the name that it calls, and by the template's arguments as far as they can be worked out.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from patchkit.ggml.expansion import expanded, macro_uses, substituted
from patchkit.ggml.hipview import HipView
from patchkit.ggml.predefined import HOST
from patchkit.ggml.seen import Place, SeenFile
from patchkit.ggml.usage import is_emitted, occurrence, strongest, usage
from patchkit.syntax.c.calls import call_arguments, template_arguments
from patchkit.syntax.c.conditions import Liveness, life_at, walk
from patchkit.syntax.c.definitions import Definition, definitions, enclosing, enclosing_function
from patchkit.syntax.c.expressions import Macros, evaluate
from patchkit.syntax.c.pasting import can_paste

_INSTANTIATION = re.compile(r"\b(extern\s+)?template\s+(?!<)[^;{}()]*?\b(\w+)\s*(?=<[^;{}]*>\s*\()")
_BEFORE_AN_INSTANCE = re.compile(r"\b(extern\s+)?template\s+(?!<)[^;{}()]*$")
_MACRO_STATEMENT = re.compile(r"(?:^|[;}])\s*\w+\s*\(")
_IS_CONSTANT = re.compile(r"\d+|GGML_TYPE_\w+")
_OPEN = "?"
"""Stands for a template argument that text cannot tell."""
_LONGEST_HEAD = 80  # from `extern template` to the name
_DEEPEST_CALLER = 4  # ggml's dispatchers nest three deep
Arguments = tuple[str, ...]


class Need(NamedTuple):
    liveness: Liveness
    callers: tuple[Place, ...] = ()
    names: tuple[str, ...] = ()
    """The functions and templates that may be needed."""


class _Use(NamedTuple):
    """A template's name with its arguments."""

    arguments: Arguments
    place: Place
    role: str
    """`call`, `extern`, or `instance`."""


def is_defined_at(place: Place, name: str) -> bool:
    """Whether a function's body follows."""
    call = call_arguments(place.file.code, place.offset + len(name))
    if call is None:
        return False
    has_body = re.compile(r"\)\s*(?:const\s*|noexcept\s*)*(?:->[^;{}]*)?\{").match(place.file.code, call[1])
    return bool(has_body) and occurrence(place, name).previous not in ("", ";", "{", "}", ")", "else")


def may_be_defined(view: HipView, name: str) -> bool:
    """Whether HIP may get the function in a way that the scan does not follow: from a macro, or from plain C++."""
    for place in view.mentions(name):
        if place.directive and is_defined_at(place, name):
            return True
        is_argument = place.directive is None and occurrence(place, name).previous in ("(", ",")
        # A macro call with no semicolon reads as the start of the definition that follows it.
        if is_argument and all(place.offset < one.name_at for one in enclosing(place.file.text, place.offset)):
            return True
    if view.defined(name):
        return True
    texts = [file.code for file in view.files.values()]
    if any(can_paste(macro, name, texts) for macro in view.pasting_macros):
        return True
    return is_defined_outside(view, name)


def is_defined_outside(view: HipView, name: str) -> bool:
    return any(re.search(rf"{name}\s*\([^;{{}}]*\)[^;{{}}()]*\{{", text) for text in _texts_outside(view, name))


def _texts_outside(view: HipView, name: str) -> Iterator[str]:
    """The sources that have the name, and may be linked with those of the view."""
    for path in view.linked_sources:
        entry = view.tree.get(path)
        if entry and name.encode() in entry.data:
            yield entry.text


class Needs:
    def __init__(self, view: HipView) -> None:
        self.view = view
        self._uses: dict[str, list[_Use]] = {}
        self._emitted: dict[tuple[str, int], Liveness] = {}

    @cached_property
    def _macros(self) -> Macros:
        return self.view.macros_at_end()

    def of_source(self, path: str, text: str) -> Need:
        """For a source that HIP does not compile, read as if it did."""
        file = SeenFile(path, text, path)
        macros = replace(self._macros, known=dict(self._macros.known))
        stretches = walk(file.directives, len(file.code), macros)
        code = "\n".join(file.code[stretch.start : stretch.end] for stretch in stretches if stretch.liveness)
        found = definitions(code)
        needs = [self._of_function(code, one) for one in found if one.kind == "function"]
        rest, certainty = expanded(self.view, _without(code, found))
        for instance in _INSTANTIATION.finditer(rest):
            if not instance[1]:
                need = self._of_instance(instance[2], _normal(template_arguments(rest, instance.end()) or []))
                needs.append(need._replace(liveness=min(need.liveness, certainty)))
        if not needs and _MACRO_STATEMENT.search(rest):
            needs.append(Need(Liveness.MAYBE))  # a macro from a header that HIP does not read
        if not any(need.liveness for need in needs):
            # Plain C++ has macros of its own, so a call there is never sure.
            names = [name for need in needs for name in need.names if self._is_named_outside(name)]
            needs = [Need(Liveness.MAYBE, names=(name,)) for name in names]
        needs = [need for need in needs if need.liveness]
        return Need(
            max((need.liveness for need in needs), default=Liveness.DEAD),
            tuple(dict.fromkeys(caller for need in needs for caller in need.callers)),
            tuple(dict.fromkeys(name for need in needs for name in need.names)),
        )

    def _of_function(self, code: str, function: Definition) -> Need:
        name = function.bare_name
        is_local = re.search(r"\b(static|inline|template|__device__)\b", code[function.start : function.name_at])
        if is_local or any(is_defined_at(place, name) for place in self.view.mentions(name)):
            return Need(Liveness.DEAD)
        callers = [self._as_compiled(place) for place in usage(self.view, name).places]
        liveness = strongest(callers)
        if liveness and (name != function.name or may_be_defined(self.view, name)):
            liveness = min(liveness, Liveness.MAYBE)
        return Need(liveness, tuple(caller for caller in callers if caller.liveness), (name,))

    def _is_named_outside(self, name: str) -> bool:
        for text in _texts_outside(self.view, name):
            if any(life_at(text, offset, self.view.macros(HOST)) for offset in SeenFile("", text, "").offsets_of(name)):
                return True
        return False

    def _of_instance(self, name: str, arguments: Arguments) -> Need:
        """The compiler makes an instance by itself, unless it sees `extern` for it, or no body."""
        matches: dict[str, list[Place]] = {"call": [], "extern": [], "instance": []}
        for use in self._uses_of(name):
            liveness = min(use.place.liveness, _agreement(use.arguments, arguments))
            if liveness:
                matches[use.role].append(use.place._replace(liveness=liveness))
        is_left_to_linker = strongest(matches["extern"])
        if not any(is_defined_at(place, name) for place in self.view.mentions(name)):
            is_left_to_linker = Liveness.LIVE
        callers = [caller for caller in map(self._as_compiled, matches["call"]) if caller.liveness]
        liveness = min(is_left_to_linker, strongest(matches["instance"]).opposite, strongest(callers))
        return Need(liveness, tuple(callers), (name,))

    def _as_compiled(self, place: Place) -> Place:
        where = (place.file.path, place.offset)
        if where not in self._emitted:
            self._emitted[where] = is_emitted(self.view, self.view.place(place.file, place.offset))
        return place._replace(liveness=min(place.liveness, self._emitted[where]))

    def _uses_of(self, name: str, depth: int = 0) -> list[_Use]:
        if name not in self._uses:
            self._uses[name] = []  # for a template that calls itself
            self._uses[name] = [found for use in self._written(name) for found in self._followed(use, depth)]
        return self._uses[name]

    def _written(self, name: str) -> Iterator[_Use]:
        """With macros written out. A call whose arguments are deduced has none."""
        pieces = list(macro_uses(self.view, name))
        for place in self.view.mentions(name):
            if place.directive is None and not is_defined_at(place, name):
                pieces.append((place, place.file.code.find(";", place.offset)))
        for place, end in pieces:
            code, certainty = expanded(self.view, place.file.code[place.offset : end])
            before = place.file.code[max(place.stretch_start, place.offset - _LONGEST_HEAD) : place.offset]
            for found in re.finditer(rf"\b{name}\b", code):
                statement = (before + code[: found.start()]).rpartition(";")[2]
                instance = "template" in statement and _BEFORE_AN_INSTANCE.search(statement)
                role = "call"
                if instance:
                    role = "extern" if instance[1] else "instance"
                arguments = template_arguments(code, found.end()) or []
                yield _Use(tuple(arguments), place._replace(liveness=min(place.liveness, certainty)), role)

    def _followed(self, use: _Use, depth: int) -> Iterator[_Use]:
        """A call inside a template stands for one call in each instance of that template."""
        place = use.place
        arguments = _normal(use.arguments)
        if use.role != "call" or all(map(_IS_CONSTANT.fullmatch, arguments)):
            yield use._replace(arguments=arguments)
            return
        function = enclosing_function(place.file.text, place.offset)
        if function is None:
            yield use._replace(arguments=arguments)
            return
        before = place.file.code[function.start : place.offset]
        parameters = _template_parameters(before[: function.name_at - function.start])
        unknown = dict.fromkeys([*parameters, *re.findall(r"\b(\w++)\s*=(?!=)", before)], _OPEN)
        words = set(re.findall(r"\w+", " ".join(use.arguments)))
        if words.isdisjoint(parameters) or depth >= _DEEPEST_CALLER:
            yield use._replace(arguments=_filled(use.arguments, unknown))
            return
        liveness = place.liveness
        if re.search(r"\bif\s+constexpr\b", before):
            liveness = min(liveness, Liveness.MAYBE)
        for caller in self._uses_of(function.bare_name, depth + 1):
            if caller.role != "extern":
                values = unknown | dict(zip(parameters, caller.arguments, strict=False))
                outer = caller.place._replace(liveness=min(liveness, caller.place.liveness))
                yield _Use(_filled(use.arguments, values), outer, "call")


def _without(code: str, found: tuple[Definition, ...]) -> str:
    """What stands between the definitions."""
    pieces, position = [], 0
    for definition in found:
        if definition.start >= position:
            pieces.append(code[position : definition.start])
            position = definition.end
    return ";".join([*pieces, code[position:]])


def _template_parameters(header: str) -> list[str]:
    keyword = re.search(r"\btemplate\b", header)
    declared = (keyword and template_arguments(header, keyword.end())) or []
    return ["".join(re.findall(r"\w+", parameter.partition("=")[0])[-1:]) for parameter in declared]


def _filled(arguments: Arguments, values: dict[str, str]) -> Arguments:
    return _normal([substituted(argument, values) for argument in arguments])


def _normal(arguments: list[str] | Arguments) -> Arguments:
    """With arithmetic worked out, so that `(8)/2` equals `4`."""
    return tuple(map(_worked_out, arguments))


@lru_cache(maxsize=1024)
def _worked_out(argument: str) -> str:
    value = evaluate(argument, Macros())
    if value is None:
        return "".join(argument.split()).strip("()")
    return str(value)


def _agreement(used: Arguments, instance: Arguments) -> Liveness:
    """Arguments that are left out have defaults, or are deduced."""
    answer = Liveness.of(len(used) == len(instance) or None)
    for one, other in zip(used, instance, strict=False):
        if _OPEN in one or one.isdigit() != other.isdigit():
            answer = Liveness.MAYBE
        elif one != other:
            return Liveness.DEAD
    return answer
