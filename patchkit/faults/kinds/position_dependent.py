"""Objects compiled without -fPIC, linked into a shared library or a position-independent program."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "position-dependent",
    "The linker refuses objects that were compiled without `-fPIC`",
    signs=(
        Sign(
            r"relocation R_\w+ .*(?:can ?not be used|recompile with -fPI[CE])",
            "some objects were compiled without -fPIC, and cannot be linked here",
            "Build with -D CMAKE_POSITION_INDEPENDENT_CODE=ON, and drop any -fno-pic from the tree's CMake files.",
        ),
    ),
)
