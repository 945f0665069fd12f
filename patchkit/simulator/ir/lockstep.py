"""Keeps the lanes of a wave in step wherever a kernel could tell that they are not.

A lane runs alone from one meeting to the next. Each cross-lane intrinsic is a meeting. More are added around local
memory, since HIP code relies on a wave's accesses there being in order: one before each store, and one before a load
that might otherwise overtake another lane's store. Each meeting and each loop around one is then given its rank, by
which native/blocks.cpp tells which lanes are behind.
"""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from patchkit.simulator.findings import Lack
from patchkit.simulator.ir.flow import Step, wave_order
from patchkit.simulator.ir.module import Function, callee, split

# One less than POSITION_LENGTH in native/lane.h.
DEEPEST_LOOP = 15
# These are called as intrinsics are, and native/blocks.cpp defines them.
ADDED_MEETINGS = (Function("__in_step", "void", [], ""), Function("__poll", "void", ["ptr"], ""))

_ACCESS = re.compile(r"  (?:\S+ = )?(load|store|atomicrmw|cmpxchg) ((?:atomic |weak |volatile )*)(.*)")
_BULK_ACCESS = re.compile(r"@llvm\.mem(?:cpy|move|set)(?:\.inline)?\.p(\d)(?:\.p(\d))?")
_ORDERING = re.compile(r'(?: syncscope\(".*"\))? (?:unordered|monotonic|acquire|seq_cst)$')
_FLAT, _GLOBAL, _LOCAL = "0", "1", "3"


class Effect(Enum):
    """What an instruction means for the order of local memory."""

    NONE = auto()
    LOAD = auto()
    STORE = auto()
    MEETING = auto()


Line = tuple[str, Effect]
_IN_STEP: Line = ("  call void @__in_step()", Effect.MEETING)


@dataclass(frozen=True)
class Access:
    """The address spaces that an instruction reads and writes."""

    read: str | None = None
    written: str | None = None
    polled: str = ""
    """The pointer, where the instruction expects other threads to change what is there."""


def keep_in_step(kernel: Function, is_meeting: Callable[[str], bool], has_local_memory: bool) -> None:
    """`is_meeting` tells the cross-lane intrinsics by name."""
    # A flat pointer may point anywhere.
    local_spaces = {_LOCAL, _FLAT} if has_local_memory else set()
    steps = wave_order(kernel.blocks)
    code = [_with_meetings(step, is_meeting, local_spaces) for step in steps]
    _meet_before_loops(steps, code)
    for index, is_behind in enumerate(_stores_pending(steps, code)):
        code[index] = _meet_before_loads(code[index], is_behind)
    _write_ranks(steps, code)


def _with_meetings(step: Step, is_meeting: Callable[[str], bool], local_spaces: set[str]) -> list[Line]:
    """The block's lines, with the meetings that do not depend on what came before."""
    code = []
    for line in step.block.lines:
        if is_meeting(callee(line)):
            code.append((line, Effect.MEETING))
            continue
        access = _access(line)
        if access.polled and step.loops and access.read in (_FLAT, _GLOBAL, _LOCAL):
            # The loop may be waiting for another wave, which must get its turn.
            code.append((f"  call void @__poll({access.polled})", Effect.MEETING))
        elif access.written in local_spaces:
            code.append(_IN_STEP)
        if access.written in local_spaces:
            code.append((line, Effect.STORE))
        elif access.read in local_spaces:
            code.append((line, Effect.LOAD))
        else:
            code.append((line, Effect.NONE))
    return code


def _access(line: str) -> Access:
    if bulk := _BULK_ACCESS.search(line):
        return Access(read=bulk[2], written=bulk[1])
    instruction = _ACCESS.match(line)
    if not instruction:
        return Access()
    operation, qualifiers, operands = instruction.groups()
    first, operand, *_ = split(operands)
    if operation in ("atomicrmw", "cmpxchg"):
        pointer = first[first.index("ptr") :]  # atomicrmw names its operation before it
        return Access(read=_space_of(pointer), written=_space_of(pointer), polled=pointer)
    if operation == "store":
        return Access(written=_space_of(operand))
    if qualifiers:
        return Access(read=_space_of(operand), polled=_ORDERING.sub("", operand))
    return Access(read=_space_of(operand))


def _space_of(pointer: str) -> str:
    found = re.match(r"ptr addrspace\((\d)\)", pointer)
    return found[1] if found else _FLAT


def _has(effect: Effect, code: list[list[Line]], indices: range) -> bool:
    return any(own is effect for index in indices for _, own in code[index])


def _meet_before_loops(steps: list[Step], code: list[list[Line]]) -> None:
    """Entering a loop that loads counts as a load. If a meeting is needed, it is then one, and not one each turn."""
    for index, step in enumerate(steps[1:], 1):
        if step.is_header and _has(Effect.LOAD, code, step.loops[-1]):
            # LLVM has given each loop one block that leads into it. The last line of that is its branch.
            code[index - 1].insert(-1, ("", Effect.LOAD))


def _stores_pending(steps: list[Step], code: list[list[Line]]) -> list[bool]:
    """For each block: may a lane enter it while another has a store still to do that comes earlier in the kernel?"""
    stores = (_has(Effect.STORE, code, range(index, index + 1)) for index in range(len(steps)))
    stores_before = [0, *itertools.accumulate(stores)]
    at_entry = [False for _ in steps]
    pending = list(range(len(steps)))
    while pending:
        index = pending.pop()
        effects = [effect for _, effect in code[index] if effect is not Effect.NONE]
        at_exit = at_entry[index]
        if effects:
            at_exit = effects[-1] is Effect.STORE  # a load gets its meeting if it needs one
        for successor in steps[index].successors:
            skipped = _skipped(steps, index, successor)
            skips_store = stores_before[skipped.stop] > stores_before[skipped.start]
            if (at_exit or skips_store) and not at_entry[successor]:
                at_entry[successor] = True
                pending.append(successor)
    return at_entry


def _skipped(steps: list[Step], source: int, target: int) -> range:
    """The blocks that other lanes may still run before they, too, come to `target`."""
    loops_left = [loop for loop in steps[source].loops if target not in loop]
    start = source + 1
    if loops_left:
        start = loops_left[0].start
    if target <= source:  # the way back to a loop's header
        return range(start, steps[target].loops[-1].stop)
    return range(start, target)


def _meet_before_loads(lines: list[Line], is_behind: bool) -> list[Line]:
    code = []
    for line, effect in lines:
        if effect is Effect.LOAD and is_behind:
            code.append(_IN_STEP)
        if effect is not Effect.NONE:
            is_behind = effect is Effect.STORE
        code.append((line, effect))
    return code


def _write_ranks(steps: list[Step], code: list[list[Line]]) -> None:
    ranks = itertools.count(1)
    for index, step in enumerate(steps):
        depth = len(step.loops)
        # Nothing may come before a block's phi instructions.
        phis = [line for line, _ in code[index] if " = phi " in line]
        lines = list(phis)
        if step.is_header and _has(Effect.MEETING, code, step.loops[-1]):
            if depth > DEEPEST_LOOP:
                raise Lack(f"support for lanes that wait for each other in more than {DEEPEST_LOOP} nested loops")
            lines.append(f"  call void @sim_turn(i32 {depth - 1}, i32 {next(ranks)})")
        for line, effect in code[index][len(phis) :]:
            if effect is Effect.MEETING:
                lines.append(f"  call void @sim_place(i32 {depth}, i32 {next(ranks)})")
            if line:
                lines.append(line)
        step.block.lines = lines
