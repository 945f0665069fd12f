"""What a simulated run shows. Faults are the build's; lacks are the simulator's, and say nothing about the build."""

from dataclasses import dataclass
from enum import Enum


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


@dataclass(frozen=True)
class Findings:
    kernels: tuple[str, ...] = ()
    """Those that the run used, in the order of their first use."""
    faults: tuple[Fault, ...] = ()
    lacks: tuple[str, ...] = ()
