"""Gives a body to each function that only a GPU has: its intrinsics, its device library, and inline assembly.

The body calls the C++ in native/ that has the same name. Values go by reference, so C++'s calling convention need
not match the intrinsic's types. Where there is no such C++, the body reports a lack, and so only if it is reached.
"""

import re
from dataclasses import dataclass

from patchkit.simulator.ir.module import Function, Module, split, type_of

_GPU_ONLY = re.compile(r"llvm\.amdgcn\.(.*)|llvm\.(trap)|__(.*)")
_ASSEMBLY = re.compile(r'call (.*?) asm (?:\w+ )*"([^"]*)", "([^"]*)"(\(.*\))')
# By their text and constraints, since those fix the order of the operands.
_KNOWN_ASSEMBLY = {("v_dot2_f32_f16 $0, $1, $2, $0", "=v,v,v,0"): "__v_dot2_f32_f16"}
_ONLY_TIMING = re.compile(r"(?:s_(?:waitcnt|nop)\b[\w() ]*)?")


@dataclass(frozen=True)
class Body:
    lines: list[str]
    needs: str
    """The declaration or the constant that the lines refer to."""


@dataclass(frozen=True)
class Intrinsics:
    available: frozenset[str]
    """The functions that native/ defines."""

    def is_meeting(self, name: str) -> bool:
        return f"sim_wave_{_short_name(name)}" in self.available

    def define(self, declared: Function) -> str:
        """A definition of `stand_in(declared.name)`."""
        types = [type_of(parameter) for parameter in declared.parameters]
        result = declared.result_type
        short = _short_name(declared.name)
        if self.is_meeting(declared.name):
            body = _call_with_wave(f"sim_wave_{short}", result, types)
        elif f"sim_lane_{short}" in self.available:
            body = _call_alone(f"sim_lane_{short}", result, types)
        else:
            body = _report_lack(declared.name)
        parameters = ", ".join(f"{kind} %in{index}" for index, kind in enumerate(types))
        head = f"define internal {result} {stand_in(declared.name)}({parameters}) alwaysinline {{"
        return "\n".join([body.needs, head, *body.lines, "}"])


def needs_stand_in(function: Function) -> bool:
    """LLVM's own intrinsics work on any CPU. Whatever else a kernel calls and does not define, it will not find."""
    is_portable = function.name.startswith("llvm.") and not _GPU_ONLY.fullmatch(function.name)
    return not function.blocks and not is_portable


def stand_in(name: str) -> str:
    return f'@"gpu.{name}"'


def replace_assembly(module: Module) -> None:
    """Turns each piece of inline assembly into a call of a function that is declared, like an intrinsic."""

    def as_call(found: re.Match[str]) -> str:
        prefix, text, constraints, arguments = found.groups()
        # LLVM prints a line break or a tab as a backslash and two digits.
        text = " ".join(re.sub(r"\\[0-9A-F]{2}", " ", text).split())
        if prefix == "void" and _ONLY_TIMING.fullmatch(text):
            name, arguments = "__s_nop", "()"
        else:
            # The number keeps two uses of one text apart, since their types may differ.
            name = _KNOWN_ASSEMBLY.get((text, constraints), f"asm {len(module.functions)} {text}")
        module.functions[name] = Function(name, prefix, split(arguments[1:-1]), "")
        return f'call {prefix} @"{name}"{arguments}'

    for function in module.definitions():
        for block in function.blocks:
            block.lines = [_ASSEMBLY.sub(as_call, line) for line in block.lines]


def _short_name(name: str) -> str:
    found = _GPU_ONLY.fullmatch(name)
    if not found:
        return ""
    return "".join(found.groups("")).replace(".", "_")


def _store(kind: str, index: int, pointer: str) -> list[str]:
    if kind == "i1":  # C++ reads a whole byte
        return [f"%byte{index} = zext i1 %in{index} to i8", f"store i8 %byte{index}, ptr {pointer}"]
    return [f"store {kind} %in{index}, ptr {pointer}"]


def _return(result: str, pointer: str) -> list[str]:
    if result == "void":
        return ["ret void"]
    if result == "i1":
        return [f"%byte = load i8, ptr {pointer}", "%out = trunc i8 %byte to i1", "ret i1 %out"]
    return [f"%out = load {result}, ptr {pointer}", f"ret {result} %out"]


def _call_alone(function: str, result: str, types: list[str]) -> Body:
    body, pointers = [], []
    if result != "void":
        body.append(f"%result = alloca {result}")
        pointers.append("ptr %result")
    for index, kind in enumerate(types):
        body += [f"%at{index} = alloca {kind}", *_store(kind, index, f"%at{index}")]
        pointers.append(f"ptr %at{index}")
    body += [f"call void @{function}({', '.join(pointers)})", *_return(result, "%result")]
    return Body(body, f"declare void @{function}({', '.join(map(type_of, pointers))})")


def _call_with_wave(function: str, result: str, types: list[str]) -> Body:
    """The result and the operands lie in one struct, where the other lanes can reach them."""
    results = [] if result == "void" else [result]
    operands = f"{{ {', '.join([*results, *types])} }}"
    body = [f"%operands = alloca {operands}"]
    for index, kind in enumerate(types):
        body.append(f"%at{index} = getelementptr {operands}, ptr %operands, i32 0, i32 {len(results) + index}")
        body += _store(kind, index, f"%at{index}")
    body += [f"call void @sim_meet(ptr @{function}, ptr %operands)", *_return(result, "%operands")]
    return Body(body, f"declare void @{function}(ptr)")


def _report_lack(name: str) -> Body:
    if name.startswith("asm "):
        what = f"the inline assembly `{name.split(' ', 2)[2][:80]}`"
    elif name.startswith("llvm."):
        what = f"the intrinsic {name}"
    else:
        what = f"the device function {name}"
    what = re.sub(r"[^ -~]|\\", "?", what)  # so that each character is one byte of the constant
    constant = f'@"lack.{name}" = private constant [{len(what) + 1} x i8] c"{what}\\00"'
    return Body([f'call void @sim_lack(ptr @"lack.{name}")', "unreachable"], constant)
