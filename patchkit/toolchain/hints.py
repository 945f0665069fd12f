"""What to run on this distribution to get something that is missing."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass

from patchkit.support import process
from patchkit.support.versions import in_range


@dataclass(frozen=True)
class _Manager:
    program: str
    command: str
    packages: dict[str, str]
    """For the tools whose package has another name."""


_APT = _Manager(
    "apt-get",
    "sudo apt-get install",
    {
        "bwrap": "bubblewrap",
        "ninja": "ninja-build",
        "c++": "g++",
        "newuidmap": "uidmap",
        "keyring": "debian-archive-keyring",
        "venv": "python3-venv",
        "nvcc": "nvidia-cuda-toolkit",
        "hipblas": "libhipblas-dev librocblas-dev",
        "rocm": "hipcc libhipblas-dev librocblas-dev",
        "amd-hipblas": "hipblas-dev rocblas-dev",
        "amdrocm-blas": "amdrocm-blas-dev",
    },
)
_DNF = _Manager(
    "dnf",
    "sudo dnf install",
    {
        "bwrap": "bubblewrap",
        "ninja": "ninja-build",
        "c++": "gcc-c++",
        "newuidmap": "shadow-utils",
        "keyring": "debian-keyring",
        "venv": "python3",
        "nvcc": "cuda-toolkit",
        "hipblas": "hipblas-devel rocblas-devel",
        "rocm": "rocm-hip-devel hipblas-devel rocblas-devel",
        "amd-hipblas": "hipblas-devel rocblas-devel",
        "amdrocm-blas": "amdrocm-blas-devel",
    },
)
_PACMAN = _Manager(
    "pacman",
    "sudo pacman -S --needed",
    {
        "bwrap": "bubblewrap",
        "c++": "gcc",
        "newuidmap": "shadow",
        "keyring": "debian-archive-keyring",
        "venv": "python",
        "nvcc": "cuda",
        "hipblas": "hipblas rocblas",
        "rocm": "rocm-hip-sdk",
        "amd-hipblas": "hipblas rocblas",
        "amdrocm-blas": "hipblas rocblas",
    },
)


def _manager() -> _Manager | None:
    for manager in (_APT, _DNF, _PACMAN):
        if shutil.which(manager.program):
            return manager
    return None


def install_hint(tools: Iterable[str]) -> str:
    manager = _manager()
    packages = [(manager or _APT).packages.get(tool, tool) for tool in tools]
    if manager is None:
        return f"Install: {', '.join(packages)}"
    if "mmdebstrap" in packages and manager is not _APT:
        return "Only Debian and Ubuntu have mmdebstrap. Run: patchkit toolchain install --from amd"
    return f"Run: {manager.command} {' '.join(packages)}"


def distribution_has_rocm(wanted: str) -> bool:
    """Whether apt would install a ROCm in this range. Other package managers cannot be asked without the network."""
    policy = process.run(process.Command(["env", "LC_ALL=C", "apt-cache", "policy", "libamdhip64-dev"]), timeout=30)
    candidate = re.search(r"Candidate: (?:\d+:)?(\d+(?:\.\d+)*)", policy.output)
    return candidate is not None and in_range(candidate[1], wanted)
