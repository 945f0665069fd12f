"""Numbers a kernel's accesses to local memory, and has each one told to the runtime's observers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from patchkit.simulator.ir.module import Block, Function, split, type_of

_PLAIN = re.compile(r"  (?:\S+ = )?(load|store) (?!atomic|volatile)(.*)")
_BULK = re.compile(r"  (?:tail )?call void @llvm\.mem(cpy|move|set)[\w.]*\((.*)\)")
# A flat pointer may point into local memory too.
_MAYBE_LOCAL = re.compile(
    r"ptr (?:addrspace\(3\) |(?!addrspace))(?:[\w()]+ )*?((?:[%@]|getelementptr|addrspacecast).*)"
)


class Access(NamedTuple):
    block: Block
    line: int
    pointer: str
    size: str
    """A constant of 32 bits."""
    is_write: bool


def local_accesses(kernel: Function) -> Iterator[Access]:
    """Debug information does not change their order. Atomic and volatile ones are meant to be shared."""
    for block in kernel.blocks:
        for index, line in enumerate(block.lines):
            for pointer, size, is_write in _touched(line):
                if found := _MAYBE_LOCAL.fullmatch(pointer):
                    yield Access(block, index, found[1], size, is_write)


def _touched(line: str) -> list[tuple[str, str, bool]]:
    if plain := _PLAIN.match(line):
        value, pointer, *_ = split(plain[2])
        size = f"ptrtoint (ptr getelementptr ({type_of(value)}, ptr null, i32 1) to i32)"
        return [(pointer, size, plain[1] == "store")]
    if bulk := _BULK.match(line):
        target, source, length, _ = split(bulk[2])
        size = length.split()[-1]
        if size.isdigit():
            return [(source, size, False), (target, size, True)]
    return []


def observe_accesses(kernel: Function) -> None:
    """The call comes after the access, so that the observers see what was written."""
    for site, access in reversed(list(enumerate(local_accesses(kernel)))):
        arguments = f"ptr {access.pointer}, i32 {access.size}, i32 {2 * site + access.is_write}"
        access.block.lines.insert(access.line + 1, f"  call preserve_mostcc void @sim_accessed({arguments})")
