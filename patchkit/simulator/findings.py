"""What a simulated run shows. Faults are the build's; lacks are the simulator's, and say nothing about the build."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class Lack(Exception):
    """The simulator cannot go on. The text is a noun phrase that can follow "the simulator lacks"."""


class FaultKind(Enum):
    """The runtime reports a fault with its value."""

    LOCAL_MEMORY = "local memory"
    LAUNCH = "launch"
    TRAP = "trap"
    NO_DEVICE_CODE = "no device code"
    BAD_ACCESS = "bad access"
    HANG = "hang"


@dataclass(frozen=True)
class Fault:
    """Something that a card would refuse."""

    kind: FaultKind
    kernel: str
    """Or the runtime call, where no kernel is at fault."""
    problem: str
    """The rest of a sentence that begins with the kernel."""

    def __str__(self) -> str:
        return f"{self.kernel} {self.problem}"


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file.rpartition('/')[2]}:{self.number}"


@dataclass(frozen=True)
class Touch:
    """One side of a race."""

    action: str
    """`reads` or `writes`."""
    thread: int
    lines: tuple[Line, ...]
    """Its own line, and then the kernel's line that leads to it, if that is another."""

    def __str__(self) -> str:
        return f"thread {self.thread} {self.action} at {' from '.join(map(str, self.lines)) or 'an unknown line'}"


@dataclass(frozen=True)
class Race:
    """Two waves touch one byte of local memory with no barrier between. The run goes on, with the waves in step."""

    kernel: str
    first: Touch
    second: Touch

    def __str__(self) -> str:
        return f"a race in local memory: {self.first}, and {self.second}, with no barrier between"


@dataclass(frozen=True)
class Findings:
    kernels: tuple[str, ...] = ()
    """Those that the run used, in the order of their first use."""
    faults: tuple[Fault, ...] = ()
    lacks: tuple[str, ...] = ()
    races: tuple[Race, ...] = ()
    is_right_only_in_step: bool = False
    """A race in global memory. It is the judge of the program's result who knows this."""
    overreads: tuple[Fault, ...] = ()
    """Reads just past a buffer, which a card nearly always survives. They give poison, and the run goes on."""
    refusals: tuple[str, ...] = ()
    """Why the runtime answered a call with an error, as HIP would."""
    units: tuple[str, ...] = ()
    """The keys of the sources whose device code the run asked for."""
