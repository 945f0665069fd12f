"""A program that ran out of the card's memory."""

from patchkit.faults.model import Fault, Phase, Sign

FAULT = Fault(
    "gpu-memory",
    "The card's memory is full",
    signs=(
        Sign(
            r"(?:ROCm error|(?:cuda|hip)Malloc\w* failed): out of memory|hipErrorOutOfMemory"
            r"|HSA_STATUS_ERROR_OUT_OF_RESOURCES",
            "the GPU ran out of memory",
            "Stop other programs that use the card, or offload fewer layers.",
            Phase.RUN,
        ),
    ),
)
