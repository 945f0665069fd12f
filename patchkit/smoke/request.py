"""What a smoke test is asked to do."""

from dataclasses import dataclass, field
from pathlib import Path

from patchkit.smoke.binaries import DEFAULT_TIMEOUT
from patchkit.toolchain.model import Toolchain

DEFAULT_TYPES = ("Q8_0", "Q6_K", "Q4_K_M", "Q4_0", "IQ4_XS", "Q2_K", "IQ2_XXS")
"""One of each family of kernels. The last needs an importance matrix."""


@dataclass(frozen=True)
class SmokeRequest:
    folder: Path
    toolchain: Toolchain = field(default_factory=Toolchain)
    variant: str | None = None
    """None for binaries that someone else built."""
    gpu_targets: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    kv_cache: tuple[str, ...] = ()
    model: Path | None = None
    require_gpu: bool = False
    timeout: float = DEFAULT_TIMEOUT
    job: str = ""
    outside: Path | None = None
    """For a package: a folder from which nothing may be loaded."""
    is_self_contained: bool = False
    """For a package with its runtime: no library that it holds may come from the machine."""
