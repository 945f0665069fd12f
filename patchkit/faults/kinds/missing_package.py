"""A package that CMake looks for in vain."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "missing-package",
    "CMake cannot find a package",
    signs=(
        Sign(
            r'package configuration file provided by\s+"(\w+)"|Could NOT find (\w+)(?![\s\S]*CMake Error at)',
            "CMake cannot find {}",
            "Install its development package, or switch off the option that needs it with -D.",
        ),
    ),
)
