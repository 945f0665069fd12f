"""A toolchain that is incomplete, or cannot start."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "toolchain",
    "The C++ headers or the device library are missing, a target is unknown, or the sandbox cannot start",
    signs=(
        Sign(
            r"'(?:cmath|cstdlib|type_traits)' file not found|Could not find standard C\+\+ header",
            "clang finds no C++ library headers",
            "Install the libstdc++ headers of the newest GCC on this machine (libstdc++-N-dev, or gcc-c++).",
        ),
        Sign(
            r"cannot find ROCm device library",
            "clang finds no ROCm device library",
            "Install the device libraries of that same ROCm, "
            "or set HIP_DEVICE_LIB_PATH to the folder that holds ocml.bc.",
        ),
        Sign(
            r"invalid target ID|unsupported HIP gpu architecture",
            "this ROCm does not know one of the GPU targets",
            "Check --gpu-targets, or use a newer ROCm.",
        ),
        Sign(
            r"^bwrap: ",
            "bubblewrap cannot start",
            "Run `patchkit doctor`.",
        ),
    ),
)
