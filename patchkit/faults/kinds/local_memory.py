"""A kernel whose shared arrays do not fit the GPU. Only code generation sees it."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "local-memory",
    "A kernel needs more local memory than the GPU has",
    signs=(
        Sign(
            r"local memory \(\d+\) exceeds limit \(\d+\)",
            "a kernel needs more local memory than this GPU has",
            "Leave that instance out for HIP and guard its dispatch: one without the other fails to link.",
        ),
    ),
)
