"""Whether the code that HIP compiles needs what a source defines: its template instances, or its functions.

A call is matched by the name that it calls, and by the template's arguments as far as they can be worked out.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.ggml.expansion import expanded, macro_uses, substituted
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place, SeenFile
from patchkit.ggml.usage import is_emitted, occurrence, strongest, usage
from patchkit.syntax.c.calls import call_arguments, template_arguments
from patchkit.syntax.c.conditions import Liveness, walk
from patchkit.syntax.c.definitions import Definition, definitions, enclosing_function
from patchkit.syntax.c.expressions import Macros, can_paste, evaluate
from patchkit.syntax.languages import is_c_file, is_gpu_source

_INSTANTIATION = re.compile(r"\b(extern\s+)?template\s+(?!<)[^;{}()]*?\b(\w+)\s*(?=<[^;{}]*>\s*\()")
_BEFORE_AN_INSTANCE = re.compile(r"\b(extern\s+)?template\s+(?!<)[^;{}()]*$")
_MACRO_STATEMENT = re.compile(r"(?:^|[;}])\s*\w+\s*\(")
_OPEN = "?"
"""Stands for a template argument that text cannot tell."""
_DEEPEST_CALLER = 4  # ggml's dispatchers nest three deep
_LONGEST_PREFIX = 200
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
        if place.directive is None and enclosing_function(place.file.text, place.offset) is None:
            if occurrence(place, name).previous in ("(", ","):
                return True  # a macro's argument
    if view.defined(name):
        return True
    for known in view.defines.values():
        for macro, _ in known.values():
            if macro.body and "##" in macro.body and can_paste(macro.body, macro.parameters or (), name):
                return True
    for path in view.tree.paths(view.layout.sources):
        entry = is_c_file(path) and not is_gpu_source(path) and path not in view.files and view.tree.get(path)
        if entry and name.encode() in entry.data:
            if any(found.bare_name == name for found in definitions(entry.text)):
                return True
    return False


class Needs:
    def __init__(self, view: HipView) -> None:
        self.view = view
        self._uses: dict[str, list[_Use]] = {}

    def of_source(self, path: str, text: str) -> Need:
        """For a source that HIP does not compile, read as if it did."""
        file = SeenFile(path, text, path)
        stretches = walk(file.directives, len(file.code), self.view.macros_at_end())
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
        if name != function.name or may_be_defined(self.view, name):
            liveness = min(liveness, Liveness.MAYBE)
        return Need(liveness, tuple(caller for caller in callers if caller.liveness), (name,))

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
        liveness = min(is_left_to_linker, strongest(matches["instance"]).opposite, strongest(matches["call"]))
        return Need(liveness, tuple(matches["call"]), (name,))

    def _as_compiled(self, place: Place) -> Place:
        return place._replace(liveness=min(place.liveness, is_emitted(self.view, place)))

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
            before = occurrence(place, "").before
            for found in re.finditer(rf"\b{name}\b", code):
                instance = _BEFORE_AN_INSTANCE.search((before + code[: found.start()])[-_LONGEST_PREFIX:])
                role = "call"
                if instance:
                    role = "extern" if instance[1] else "instance"
                arguments = template_arguments(code, found.end()) or []
                yield _Use(tuple(arguments), place._replace(liveness=min(place.liveness, certainty)), role)

    def _followed(self, use: _Use, depth: int) -> Iterator[_Use]:
        """A call inside a template stands for one call in each instance of that template."""
        place = use.place
        function = use.role == "call" and enclosing_function(place.file.text, place.offset)
        if not function:
            if use.role != "call":
                yield use._replace(arguments=_normal(use.arguments))
            return
        before = place.file.code[function.start : place.offset]
        parameters = _template_parameters(before[: function.name_at - function.start])
        unknown = dict.fromkeys([*parameters, *re.findall(r"(\w+)\s*=(?!=)", before)], _OPEN)
        words = set(re.findall(r"\w+", " ".join(use.arguments)))
        if words.isdisjoint(parameters) or depth >= _DEEPEST_CALLER:
            yield _Use(_filled(use.arguments, unknown), self._as_compiled(place), "call")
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
    normal = []
    for argument in arguments:
        value = evaluate(argument, Macros())
        normal.append("".join(argument.split()).strip("()") if value is None else str(value))
    return tuple(normal)


def _agreement(used: Arguments, instance: Arguments) -> Liveness:
    """Arguments that are left out have defaults, or are deduced."""
    answer = Liveness.of(len(used) == len(instance) or None)
    for one, other in zip(used, instance, strict=False):
        if _OPEN in one or one.isdigit() != other.isdigit():
            answer = Liveness.MAYBE
        elif one != other:
            return Liveness.DEAD
    return answer
