"""rocBLAS or hipBLASLt without kernels for the card."""

from patchkit.faults.model import Fault, Phase, Sign

FAULT = Fault(
    "kernel-data",
    "No rocBLAS or hipBLASLt data for the card",
    signs=(
        Sign(
            r"(?:Cannot read|Could not load|hipModuleLoad failed:) .*TensileLibrary|Could not initialize Tensile"
            r"|rocBLAS error from hip error code: 'hipErrorInvalid(?:DeviceFunction|KernelFile|Image)'",
            "rocBLAS has no kernel data for this GPU",
            "Ship rocBLAS's and hipBLASLt's data for each target, or use a ROCm that has it.",
            Phase.RUN,
        ),
    ),
)
