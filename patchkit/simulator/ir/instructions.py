"""Rewrites the instructions that mean something else on x86 than on a GPU, or nothing."""

import re

from patchkit.simulator.ir.module import split, substitute

_ADDRESS_SPACE = r",? addrspace\(\d\)"
# A block runs on one thread, so only the fences between blocks are needed.
_FENCE_WITHIN_BLOCK = re.compile(r'  fence syncscope\("(?:workgroup|wavefront|singlethread)')
_SCOPE = re.compile(r' syncscope\("[^"]*"\)')
_PLAIN_ACCESS = re.compile(r"  (?:\S+ = load|store) (?!atomic)")
_DIVISION = re.compile(r"  (%\S+) = ([su](?:div|rem)) (?:exact )?(i\d+) (.*)")
_CALL_PROMISES = r" (?:#\d+|noundef|align \d+|dereferenceable(?:_or_null)?\(\d+\))"


def for_x86(line: str) -> list[str]:
    if _FENCE_WITHIN_BLOCK.match(line):
        return []
    if "syncscope" in line:
        line = _SCOPE.sub("", line)
    line = without_address_spaces(line)
    if _PLAIN_ACCESS.match(line):
        # A card takes a vector from any address, where x86 would trust the alignment, and crash.
        return [re.sub(r"align \d+$", "align 1", line)]
    if "call " in line:
        return [substitute(_CALL_PROMISES, "", line)]
    if division := _DIVISION.fullmatch(line):
        return _without_trap(division)
    return [line]


def without_address_spaces(text: str) -> str:
    if "addrspace" not in text:
        return text
    return substitute(r"\baddrspacecast\b", "bitcast", substitute(_ADDRESS_SPACE, "", text))


def _without_trap(division: re.Match[str]) -> list[str]:
    """A card divides by zero without a murmur, and idle lanes do. Their result is of no use either way."""
    result, operation, kind, operands = division.groups()
    dividend, divisor = split(operands)
    if not divisor.startswith("%"):
        return [division[0]]
    name = "%divisor." + result.removeprefix("%").strip('"')
    return [
        f"  {name}.is_zero = icmp eq {kind} {divisor}, 0",
        f"  {name} = select i1 {name}.is_zero, {kind} 1, {kind} {divisor}",
        f"  {result} = {operation} {kind} {dividend}, {name}",
    ]
