"""A fault in the compiler's own code generator. Most show only without optimisation."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "compiler-crash",
    "The code generator crashed",
    signs=(
        Sign(
            r"error in backend: |Illegal instruction detected|PLEASE submit a bug report",
            "the compiler itself failed while generating code",
            "If this is a debug build, use -D CMAKE_BUILD_TYPE=RelWithDebInfo, which has -O2. Else try another ROCm.",
        ),
    ),
)
