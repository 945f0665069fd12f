"""The kernels that a program has registered."""

from collections import defaultdict
from dataclasses import dataclass, field

from patchkit.simulator.names import Names


@dataclass(frozen=True)
class Symbol:
    """A kernel or a device variable."""

    name: str
    readable: str
    is_kernel: bool
    """In a catalogue, also false for the kernels of ROCm's own libraries."""
    siblings: tuple[str, ...] = field(compare=False, repr=False)
    """All that its source file registers, by which that file is found."""

    @property
    def template(self) -> str:
        return template_of(self.readable)


def template_of(kernel: str) -> str:
    """A kernel that is no template counts as one."""
    return kernel.partition("<")[0]


def read_catalogue(text: str, names: Names) -> list[Symbol]:
    """What `sim_write_catalogue` of native/kernels.cpp wrote. A symbol's place in it is its number."""
    rows = [line.split("\t") for line in text.splitlines()]
    units = defaultdict(list)
    for unit, _, name, _ in rows:
        units[unit].append(name)
    siblings = {unit: tuple(names) for unit, names in units.items()}
    names.learn(readable for *_, readable in rows)
    return [Symbol(name, names.readable(readable), own == "1", siblings[unit]) for unit, own, name, readable in rows]
