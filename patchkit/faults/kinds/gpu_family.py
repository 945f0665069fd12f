"""Code that fails for some GPU families only, as where a table has no row for one."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "gpu-family",
    "A `static_assert` or a division by zero on one GPU family, which is named",
    signs=(
        Sign(
            r"(?:static assertion failed|division by zero)(?:.*\n)+?.*generated when compiling for gfx",
            "the code does not compile for this GPU family",
            "Leave that family out of the targets, or guard the instance and its dispatch for it.",
        ),
    ),
)
