"""A tree that refuses this ROCm as too old."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "old-rocm",
    "The tree asks for a newer ROCm",
    signs=(
        Sign(
            r"At least ROCM/HIP V?([\d.]+) is required",
            "this tree needs ROCm {} or newer",
            "Get one with `patchkit toolchain install`, or point ROCM_PATH at one.",
        ),
    ),
)
