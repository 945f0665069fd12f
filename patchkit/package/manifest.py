"""What a package says of itself."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from patchkit.results import Check, State
from patchkit.support.records import read_cached

MANIFEST = "manifest.json"
SCHEMA = 1


@dataclass(frozen=True)
class PatchEntry:
    name: str
    state: State
    sha256: str


@dataclass(frozen=True)
class ToolchainEntry:
    origin: str
    rocm: str
    gpu_compiler: str
    packages: Mapping[str, str]


@dataclass(frozen=True)
class Manifest:
    schema: int
    patchkit: str
    name: str
    source: Mapping[str, str | None]
    pin: str
    patches: tuple[PatchEntry, ...]
    variant: str
    gpu_targets: tuple[str, ...]
    flags: Mapping[str, str]
    toolchain: ToolchainEntry
    smoke: tuple[Check, ...]
    bundles_rocm: bool = False
    oldest_glibc: str = ""
    runtime: tuple[str, ...] = ()
    """The machine's libraries that were put beside the binaries."""

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"


def manifest_of(binaries: Path) -> Manifest | None:
    """None unless the folder is in an unpacked package. Other programs write files of that name too."""
    return read_cached(binaries.parent / MANIFEST, Manifest)
