"""The card that is simulated."""

import re
from dataclasses import dataclass

from patchkit.ggml.gpus import processor

# GCN5 and CDNA 1 to 3, then RDNA 1 to 4. gfx950 and gfx125X have more local memory, and other matrix instructions.
_SIMULATED = re.compile(r"gfx90[0-9a-c]|gfx94[0-2]|gfx1(?:0[13]|1[05]|20)\d")
LOCAL_BYTES = 64 << 10


def can_simulate(target: str) -> bool:
    return bool(_SIMULATED.fullmatch(processor(target)))


def runs_quantized_products(target: str) -> bool:
    """For the chips with no instruction for a dot product, ggml has inline assembly that is not simulated."""
    return can_simulate(target) and not re.fullmatch(r"gfx900|gfx101\d", processor(target))


@dataclass(frozen=True)
class Card:
    target: str
    devices: int = 1
    peer_access: bool = True
    """Whether one device may be given access to the memory of another."""
    patience: float = 60
    """The seconds of CPU time after which one block counts as hung. ggml's longest take about one."""
    is_idle: bool = False
    """It is only there to be seen: a launch ends the program."""

    @property
    def chip(self) -> str:
        return processor(self.target)

    @property
    def wave_size(self) -> int:
        return 64 if self.chip.startswith("gfx9") else 32
