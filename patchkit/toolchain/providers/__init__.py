"""Where a toolchain comes from. `installed` finds the machine's own; the others can fetch one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from patchkit.events import Recorder
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.store import Vendor


@dataclass(frozen=True)
class Request:
    """What a toolchain must fit, and where it may be fetched."""

    rocm: str = ""
    """A range of versions; empty for any."""
    gpu_targets: tuple[str, ...] = ()
    vendor: Vendor | None = None
    mirror: str | None = None
    keyring: Path | None = None
    needs_kernel_data: bool = True
    """Whether a toolchain with data for none of the targets is of no use."""
    packages: tuple[str, ...] = ()
    """For a Debian root, besides ROCm's."""


@dataclass(frozen=True)
class Offer:
    """A toolchain that could be installed."""

    vendor: Vendor
    rocm: str
    served: frozenset[str]
    """The chips that it has kernel data for; at least those of the request."""
    channel: str
    """The Debian suite, or the address of the wheel index."""


class Provider(Protocol):
    def offers(self, request: Request) -> list[Offer]:
        """Best first, with no large download. Raises ToolchainError where this machine could not install any."""

    def install(self, offer: Offer, request: Request, recorder: Recorder) -> Toolchain:
        """Adds it to the store, unless it is there. Its `Record` is written last."""
