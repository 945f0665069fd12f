"""Debian's ROCm, in a private root that mmdebstrap makes and bubblewrap enters."""
