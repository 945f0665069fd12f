"""The toolchains that patchkit has installed: a folder each in the cache, which is whole once it has its record."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

from patchkit.support.cache import cache_root
from patchkit.support.records import read_cached
from patchkit.toolchain.model import DISTRIBUTION_PREFIX, Toolchain
from patchkit.toolchain.versions import hip_version, numbers

RECORD = "toolchain.json"


class Vendor(StrEnum):
    DEBIAN = "debian"
    AMD = "amd"


@dataclass(frozen=True)
class Record:
    rocm: str
    packages: dict[str, str] = field(default_factory=dict)
    """The version of every Debian package or wheel in it."""
    vendor: Vendor = Vendor.DEBIAN
    suite: str = ""
    """The Debian suite that its ROCm came from."""
    prefix: str = ""
    """For wheels, ROCm's folder below the toolchain's."""
    format: Literal[1] = 1


def toolchains_folder() -> Path:
    return cache_root() / "toolchains"


def as_toolchain(folder: Path, record: Record) -> Toolchain:
    if record.vendor is Vendor.AMD:
        prefix = folder / record.prefix
        return Toolchain("AMD's wheels", record.rocm, str(prefix), hip=hip_version(prefix))
    root = folder / "root"
    return Toolchain("private Debian root", record.rocm, DISTRIBUTION_PREFIX, root, hip_version(root / "usr"))


def records() -> dict[Path, Record]:
    """By folder, newest ROCm first. One that is damaged, or from a newer patchkit, is passed over."""
    found = {}
    for path in sorted(toolchains_folder().glob(f"*/{RECORD}")):
        record = read_cached(path, Record)
        if record and path.parent.suffix != ".partial":
            found[path.parent] = record
    return dict(sorted(found.items(), key=lambda item: numbers(item[1].rocm), reverse=True))


def stored_toolchains(vendor: Vendor | None = None) -> list[Toolchain]:
    return [as_toolchain(folder, record) for folder, record in records().items() if vendor in (None, record.vendor)]


def folder_of(toolchain: Toolchain) -> Path | None:
    """None for a toolchain that patchkit did not install."""
    for folder, record in records().items():
        if as_toolchain(folder, record) == toolchain:
            return folder
    return None


def record_of(toolchain: Toolchain) -> Record | None:
    folder = folder_of(toolchain)
    if folder is None:
        return None
    return read_cached(folder / RECORD, Record)


def installed_packages(toolchain: Toolchain) -> dict[str, str]:
    record = record_of(toolchain)
    if record is None:
        return {}
    return record.packages


def lacking_packages(toolchain: Toolchain, wanted: Sequence[str]) -> list[str]:
    """For a private root. Elsewhere the machine's own packages are used, whatever they are called there."""
    if toolchain.root is None or not wanted:
        return []
    installed = installed_packages(toolchain)
    return [package for package in wanted if package not in installed]
