"""Finds the functions, types and tables of a C++ or CUDA file by matching braces."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from patchkit.syntax.c.masking import code_only, directives

_BRACE = re.compile(r"[{}]")
_NAME = r"(?:\w++\s*+::\s*+)*+(?:operator\s*+(?:\(\s*\)|[^\s\w(]{1,3}|[\w\s*&]{1,40}?)|~?[A-Za-z_]\w*+)"
_CALL = re.compile(rf"(?<![\w~])({_NAME})\s*+(?:<[^()]{{0,200}}>\s*+)?\($")
_TYPE = re.compile(r"\b(?:struct|class|union|enum(?:\s+class|\s+struct)?)\s+((?:\w+\s+)*?\w+)\s*(?:final\b|[:<]|$)")
_TABLE = re.compile(r"\b(\w++)\s*+(?:\[[^\]]*+\]\s*+)*+=")
_TRANSPARENT = re.compile(r'(?:\bnamespace\b[\w\s:]*|\bextern\s*"\s*")\s*$')
_TEMPLATE = re.compile(r"\btemplate\s*<")
_NOT_NAMES = frozenset(
    "__launch_bounds__ __attribute__ __declspec __align__ __builtin_align__ alignas decltype noexcept requires "
    "throw sizeof defined if for while switch catch return _Pragma __cluster_dims__ __maxnreg__ layout func".split()
)
# Both bound the text that is searched for a name, so that a huge table costs no more than a function.
_LONGEST_HEADER = 20_000
_LONGEST_NAME = 300


@dataclass(frozen=True)
class Definition:
    name: str
    kind: str
    """function, type or table."""
    start: int
    name_at: int
    end: int

    @property
    def bare_name(self) -> str:
        return self.name.rpartition("::")[2]


class _Scope(NamedTuple):
    name: str = ""
    kind: str = "block"
    start: int = 0
    name_at: int = 0


_BLOCK = _Scope()


def name_in(header: str) -> tuple[str, str, int] | None:
    """The name, kind and offset of what the text before an opening brace defines."""
    header = _without_template_parameters(header)
    calls = _outer_calls(header)
    table = _TABLE.search(header)
    if table and table[1] != "operator" and (not calls or table.start() < calls[0][1]):
        return table[1], "table", table.start()
    # An upper-case name before another call is a macro that decorates the function.
    candidates = [call for call in calls if not call[0].isupper()] or calls[-1:]
    if candidates:
        name, offset = candidates[0]
        return name, "function", offset
    if found := _TYPE.search(header.rstrip()):
        name = found[1].split()[-1]
        return name, "type", found.end(1) - len(name)
    return None


def _without_template_parameters(header: str) -> str:
    while found := _TEMPLATE.search(header):
        depth, end = 1, found.end()
        while depth and end < len(header):
            depth += {"<": 1, ">": -1}.get(header[end], 0)
            end += 1
        header = header[: found.start()] + " " * (end - found.start()) + header[end:]
    return header


def _outer_calls(header: str) -> list[tuple[str, int]]:
    calls = []
    depth = 0
    for bracket in re.finditer(r"[()]", header):
        if bracket[0] == "(" and depth == 0:
            call = _CALL.search(header, max(0, bracket.start() - _LONGEST_NAME), bracket.end())
            if call and call[1] not in _NOT_NAMES:
                calls.append((re.sub(r"\s+", "", call[1]), call.start(1)))
        depth = max(0, depth + {"(": 1, ")": -1}[bracket[0]])
    return calls


def _open_scope(code: str, start: int, brace: int) -> _Scope:
    start = max(start, brace - _LONGEST_HEADER)
    scope = _scope_after(code[start:brace])
    if scope.kind in ("block", "namespace"):
        return scope
    return _Scope(scope.name, scope.kind, start + scope.start, start + scope.name_at)


# Each patch makes a new version of its files, with nearly all the same headers.
@lru_cache(maxsize=16384)
def _scope_after(header: str) -> _Scope:
    """With offsets into `header`."""
    if _TRANSPARENT.search(header[-_LONGEST_NAME:]):
        return _Scope(kind="namespace")
    # Braces inside a parameter list, or those of `: member{value}`, do not start the body.
    if header.count("(") > header.count(")") or re.search(r"\)\s*:[^:][\s\S]*\w$", header[-_LONGEST_NAME:].rstrip()):
        return _Scope(kind="initializer")
    found = name_in(header)
    if found is None:
        return _Scope()
    name, kind, offset = found
    # A blank line, or `public:`, parts the header from macros above it that end in no semicolon.
    breaks = [gap.end() for gap in re.finditer(r"\n\r?\n|\b(?:public|private|protected)\s*:", header[:offset])]
    first = max(breaks, default=0)
    first += len(header[first:]) - len(header[first:].lstrip())
    return _Scope(name, kind, first, offset)


class _Nesting:
    """Follows the braces of a file. Each branch of an `#if` starts from the same scopes."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.ends: dict[_Scope, int] = {}
        self.open: list[_Scope] = []
        self.statement_start = 0
        self.last_brace = 0
        self.conditionals: list[tuple[list[_Scope], list[list[_Scope]]]] = []
        """For each open `#if`: the scopes before it, and those that each finished branch left open."""
        self.twins: list[tuple[_Scope, _Scope]] = []
        """Scopes that two branches open, and that one brace closes."""

    def brace(self, offset: int, mark: str) -> None:
        start, self.statement_start = self.statement_start, offset + 1
        previous, self.last_brace = self.last_brace, offset
        if mark == "{":
            if not self.open or self.open[-1].kind in ("namespace", "type"):
                start = self.code.rfind(";", previous, offset) + 1 or start
                self.open.append(_open_scope(self.code, start, offset))
            else:
                self.open.append(_BLOCK)
        elif mark == "}" and self.open:
            closed = self.open.pop()
            self.ends[closed] = offset + 1
            if closed.kind == "initializer":
                self.statement_start = closed.start

    def directive(self, name: str) -> None:
        if name in ("if", "ifdef", "ifndef"):
            self.conditionals.append((list(self.open), []))
        elif name.startswith("el") and self.conditionals:
            before, finished = self.conditionals[-1]
            finished.append(self.open)
            self.open = list(before)
        elif name == "endif" and self.conditionals:
            _, finished = self.conditionals.pop()
            for scopes in finished:
                self.twins += [(one, other) for one, other in zip(scopes, self.open, strict=False) if one != other]

    def definitions(self) -> list[Definition]:
        for one, other in reversed(self.twins):
            if other in self.ends:
                self.ends.setdefault(one, self.ends[other])
        named_scopes = [(scope, end) for scope, end in self.ends.items() if scope.name]
        return [Definition(scope.name, scope.kind, scope.start, scope.name_at, end) for scope, end in named_scopes]


@lru_cache(maxsize=16)
def definitions(text: str) -> tuple[Definition, ...]:
    """Outer definitions come before those inside them."""
    code = code_only(text)
    events: list[tuple[int, str]] = []
    pieces, position = [], 0
    for directive in directives(code):
        events.append((directive.start, directive.name))
        pieces += [code[position : directive.start], " " * (directive.end - directive.start)]
        position = directive.end
    code = "".join([*pieces, code[position:]])
    events += [(mark.start(), mark[0]) for mark in _BRACE.finditer(code)]

    nesting = _Nesting(code)
    for offset, mark in sorted(events):
        if mark in ("{", "}"):
            nesting.brace(offset, mark)
        else:
            nesting.directive(mark)
    return tuple(sorted(nesting.definitions(), key=lambda definition: (definition.start, -definition.end)))


def enclosing(text: str, offset: int) -> list[Definition]:
    """The definitions around `offset`, outermost first."""
    return [found for found in definitions(text) if found.start <= offset < found.end]


def enclosing_function(text: str, offset: int) -> Definition | None:
    functions = [found for found in enclosing(text, offset) if found.kind == "function"]
    if not functions:
        return None
    return functions[-1]


def named(text: str, name: str) -> list[Definition]:
    """Every overload of `name`, which may be qualified with its class."""
    matches = []
    for found in definitions(text):
        if found.bare_name == name.rpartition("::")[2]:
            outer = [around.name for around in enclosing(text, found.start) if around != found]
            if "::".join(["", *outer, found.name]).endswith(f"::{name}"):
                matches.append(found)
    return matches
