"""Packs a build that has passed its smoke test. Each format is one file here, and one line in FORMATS."""

from collections.abc import Callable

from patchkit.package import PackageFormat
from patchkit.project.session import Session
from patchkit.stages.package.archive import ArchivePacker
from patchkit.stages.package.protocol import Packer
from patchkit.stages.package.wheel import WheelPacker

FORMATS: dict[str, Callable[[Session], Packer]] = {
    PackageFormat.ARCHIVE: ArchivePacker,
    PackageFormat.WHEEL: WheelPacker,
}
