"""The command that installs a missing tool on this distribution."""

import shutil
from collections.abc import Iterable

_COMMANDS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S --needed",
}
# For apt, dnf and pacman; tools that are not listed have their own name everywhere.
_PACKAGES = {
    "bwrap": ("bubblewrap", "bubblewrap", "bubblewrap"),
    "ninja": ("ninja-build", "ninja-build", "ninja"),
    "c++": ("g++", "gcc-c++", "gcc"),
    "newuidmap": ("uidmap", "shadow-utils", "shadow"),
    "keyring": ("debian-archive-keyring", "debian-keyring", "debian-archive-keyring"),
    "mmdebstrap": ("mmdebstrap", "", ""),
    "hipblas": ("libhipblas-dev librocblas-dev", "hipblas-devel rocblas-devel", "hipblas rocblas"),
    "rocm": (
        "hipcc libhipblas-dev librocblas-dev",
        "rocm-hip-devel hipblas-devel rocblas-devel",
        "rocm-hip-sdk",
    ),
    "nvcc": ("nvidia-cuda-toolkit", "cuda-toolkit", "cuda"),
}


def install_hint(tools: Iterable[str]) -> str:
    tools = list(tools)
    for column, (manager, command) in enumerate(_COMMANDS.items()):
        if shutil.which(manager):
            packages = [_PACKAGES[tool][column] if tool in _PACKAGES else tool for tool in tools]
            if "" in packages:
                return f"Use this distribution's ROCm instead. Run: {command} {_PACKAGES['rocm'][column]}"
            return f"Run: {command} {' '.join(packages)}"
    return f"Install: {', '.join(_PACKAGES[tool][0] if tool in _PACKAGES else tool for tool in tools)}"
