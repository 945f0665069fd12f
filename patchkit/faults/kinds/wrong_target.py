"""Binaries without code for the card. ROCm 6 and 7 word it differently."""

from patchkit.faults.model import Fault, Phase, Sign

FAULT = Fault(
    "wrong-target",
    "The binaries hold no code for the card",
    signs=(
        Sign(
            r"invalid device function|no kernel image is available|hipErrorNoBinaryForGpu"
            r"|[Nn]o compatible code objects found"
            r"|device kernel image is invalid|hipErrorInvalidImage|HSA_STATUS_ERROR_INVALID_(?:ISA|CODE_OBJECT)"
            r"|Cannot find CO in the bundle",
            "the binaries hold no code for this GPU",
            "Build again with its target in --gpu-targets.",
            Phase.RUN,
        ),
    ),
)
