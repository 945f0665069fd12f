"""Reads LLVM IR as `opt -S` prints it: one declaration or instruction on a line."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_SIGNATURE = re.compile(rf"(?:define|declare) (.*?) @({NAME})(\(.*)")
_TOKEN = re.compile(r'"[^"]*"|[][(){}<>, ]')
_LABEL = re.compile(rf"({NAME}):(?:\s*;.*)?")
_CALLEE = re.compile(rf"\bcall [^@]*@({NAME})\(")
# Hints to the optimiser, and the declarations of the aliasing scopes that they refer to.
_METADATA = re.compile(r"(?:,? ![\w.]+ !\d+)+(?= \{$|$)")
_SCOPE_DECLARATION = "@llvm.experimental.noalias.scope.decl"


@dataclass
class Block:
    label: str
    """Empty for the entry block."""
    lines: list[str] = field(default_factory=list)
    locations: dict[int, str] = field(default_factory=dict)
    """For each line as it was read, the number of its `!dbg` node."""


@dataclass
class Function:
    name: str
    prefix: str
    """The linkage and the like, and then the type of the result."""
    parameters: list[str]
    attributes: str
    blocks: list[Block] = field(default_factory=list)
    """Empty for a declaration."""

    @property
    def result_type(self) -> str:
        last = split(self.prefix, " ")[-1]
        if last.startswith("addrspace("):
            return "ptr"
        return last

    def lines(self) -> list[str]:
        return [line for block in self.blocks for line in block.lines]


@dataclass
class Module:
    types: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    functions: dict[str, Function] = field(default_factory=dict)

    def definitions(self) -> list[Function]:
        return [function for function in self.functions.values() if function.blocks]


def split(text: str, separator: str = ",") -> list[str]:
    """The parts between the separators that are outside all brackets and quotes."""
    parts, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            depth -= 1
        elif token[0] == separator and depth == 0:
            parts.append(text[start : token.start()])
            start = token.end()
    parts.append(text[start:])
    return [part.strip() for part in parts if part.strip()]


def type_of(operand: str) -> str:
    """The type that an operand or a parameter begins with. For a pointer, it is without the address space."""
    return split(operand, " ")[0]


def callee(line: str) -> str:
    """The name of the function that `line` calls, or nothing."""
    found = _CALLEE.search(line)
    return found[1].strip('"') if found else ""


def substitute(pattern: str, replacement: str | Callable[[re.Match[str]], str], text: str) -> str:
    """As re.sub, but it leaves strings and quoted names alone, and takes a replacement literally."""

    def replace(found: re.Match[str]) -> str:
        if found[0].startswith('"'):
            return found[0]
        if isinstance(replacement, str):
            return replacement
        return replacement(found)

    return re.sub(f'"[^"]*"|{pattern}', replace, text)


def read_module(text: str) -> Module:
    """Metadata is dropped. Without the rules of aliasing in it, ggml's type punning is safe too."""
    groups = dict(re.findall(r"(?m)^attributes (#\d+) = (.*)", text))
    module = Module()
    blocks: list[Block] = []
    for printed in text.splitlines():
        line = _METADATA.sub("", printed)
        if _SCOPE_DECLARATION in line:
            continue
        if line.startswith(("    ", "  ]")):
            blocks[-1].lines[-1] += line  # the cases of a switch
        elif line.startswith("  "):
            if "!dbg" in printed:
                blocks[-1].locations[len(blocks[-1].lines)] = printed.partition("!dbg !")[2].partition(",")[0]
            blocks[-1].lines.append(line)
        elif line.startswith("%"):
            module.types.append(line)
        elif line.startswith("@"):
            module.variables.append(line)
        elif signature := _SIGNATURE.fullmatch(line):
            function = _function(signature, groups)
            module.functions[function.name] = function
            blocks = function.blocks
        elif label := _LABEL.fullmatch(line):
            _begin_block(blocks, label[1])
    return module


def _function(signature: re.Match[str], groups: dict[str, str]) -> Function:
    parameters, *rest = split(signature[3], " ")
    attributes = " ".join(groups.get(word, "") for word in rest)
    function = Function(signature[2].strip('"'), signature[1], split(parameters[1:-1]), attributes)
    if signature[0].startswith("define"):
        function.blocks.append(Block(""))
    return function


def _begin_block(blocks: list[Block], label: str) -> None:
    if blocks[-1].lines:
        blocks.append(Block(label))
    else:
        blocks[-1].label = label  # the entry block has a name after all
