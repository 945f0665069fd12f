"""Finds a place for a kernel's `__shared__`, `__device__` and `__constant__` variables."""

import re
from dataclasses import dataclass, field

from patchkit.simulator.ir.module import NAME, split, type_of

_VARIABLE = re.compile(rf"@({NAME}) = (.*?)\b(global|constant) (.*)")
_LOCAL = "addrspace(3)"
# LOCAL_MARGIN in native/blocks.cpp.
_LOCAL_MARGIN = 32 << 10
_LOCAL_START = f"getelementptr (i8, ptr @sim_local_memory, i64 {_LOCAL_MARGIN})"


@dataclass(frozen=True)
class Variable:
    name: str
    qualifiers: str
    is_constant: bool
    value: str
    """Its type, and then its initial value if it has one."""
    alignment: int

    @property
    def is_declaration(self) -> bool:
        return "external" in self.qualifiers.split()


@dataclass
class Placement:
    lines: list[str] = field(default_factory=list)
    addresses: dict[str, str] = field(default_factory=dict)
    """What to write for each variable that has moved or has another name."""
    local_bytes: str = "0"
    """A constant expression. It does not count the memory whose size a launch gives."""
    has_local_memory: bool = False


def read_variables(lines: list[str]) -> list[Variable]:
    variables = []
    for found in filter(None, map(_VARIABLE.fullmatch, lines)):
        value, *properties = split(found[4])
        alignments = [int(text.split()[1]) for text in properties if text.startswith("align ")]
        # The host may write to a `__constant__` variable.
        is_constant = found[3] == "constant" and "externally_initialized" not in found[2]
        variables.append(Variable(found[1].strip('"'), found[2], is_constant, value, max(alignments, default=1)))
    return variables


def place_variables(variables: list[Variable], unit: str) -> Placement:
    """`unit` stands for the source file. All of its kernels share its device variables."""
    placement = Placement()
    local = [variable for variable in variables if _LOCAL in variable.qualifiers]
    if local:
        _place_local_memory(local, placement)
    for variable in variables:
        if variable in local:
            continue
        if variable.is_declaration:
            definition = f'@"{variable.name}" = external global'
        elif variable.is_constant:
            definition = f'@"{variable.name}" = private constant'
        else:
            placement.addresses[variable.name] = f'@"{variable.name}.{unit}"'
            definition = f"{placement.addresses[variable.name]} = global"
        placement.lines.append(f"{definition} {variable.value}, align {variable.alignment}")
    return placement


def _place_local_memory(variables: list[Variable], placement: Placement) -> None:
    """Each thread of the runtime has one area, for the block that it runs. LLVM lays the variables out in it."""
    # As on a card: the most aligned first, which wastes least, and the `extern` arrays all at the end.
    fixed = sorted((own for own in variables if not own.is_declaration), key=lambda own: -own.alignment)
    dynamic = [own for own in variables if own.is_declaration]
    members = []
    for variable in fixed:
        members += [_alignment_to(variable.alignment), type_of(variable.value)]
        placement.addresses[variable.name] = _member(_LOCAL_START, len(members) - 1)
    members.append(_alignment_to(max((variable.alignment for variable in dynamic), default=1)))
    for variable in dynamic:
        placement.addresses[variable.name] = _member(_LOCAL_START, len(members) - 1)
    placement.lines.append("@sim_local_memory = external thread_local(initialexec) global i8, align 64")
    placement.lines.insert(0, f"%sim.local = type {{ {', '.join(members)} }}")
    placement.local_bytes = f"ptrtoint (ptr {_member('null', len(members) - 1)} to i64)"
    placement.has_local_memory = True


def _alignment_to(size: int) -> str:
    """A member that takes no room, but is aligned."""
    return f"[0 x <{size} x i8>]"


def _member(base: str, index: int) -> str:
    return f"getelementptr (%sim.local, ptr {base}, i32 0, i32 {index})"
