"""rocBLAS, started where it sees no GPU. It aborts."""

from patchkit.faults.model import Fault, Phase, Sign

WORDING = "Could not initialize Tensile host: No devices found"

FAULT = Fault(
    "no-device",
    "rocBLAS is started, and sees no GPU",
    signs=(
        Sign(WORDING, "rocBLAS sees no GPU", "`patchkit doctor` shows the cards, and who may use them.", Phase.RUN),
    ),
)
