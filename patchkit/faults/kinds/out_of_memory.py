"""A compiler that the kernel killed for its memory."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "out-of-memory",
    "A compiler was killed",
    signs=(
        Sign(
            r"Killed signal terminated|unable to execute command: Killed|out of memory",
            "a compiler ran out of memory",
            "Run it again with a lower -j.",
        ),
    ),
)
