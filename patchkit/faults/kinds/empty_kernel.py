"""A kernel that an `#if` left empty for this GPU, and that the host code chose all the same."""

from patchkit.faults.model import Fault, Phase, Sign

FAULT = Fault(
    "empty-kernel",
    "The host code chose a kernel that is empty on this GPU",
    signs=(
        Sign(
            r"kernel (\w+) has no device code compatible with",
            "an #if leaves {} empty on this GPU, but the host code launches it",
            "Make the host's test for that kernel agree with its #if.",
            Phase.RUN,
        ),
    ),
)
