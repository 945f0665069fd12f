"""Finding, installing and entering a compiler toolchain."""
