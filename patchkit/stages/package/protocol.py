"""What a package format must do."""

from pathlib import Path
from typing import Protocol

from patchkit.build.folder import BuildFolder
from patchkit.package.manifest import Manifest
from patchkit.smoke.request import SmokeRequest


class Packer(Protocol):
    """It is made before the build, so its constructor refuses a source that the format cannot hold."""

    def file_pattern(self, built: BuildFolder) -> str:
        """A glob that matches the names of this build's packages, and no other build's."""

    def pack(self, dist: Path, built: BuildFolder, manifest: Manifest, request: SmokeRequest) -> Path:
        """Writes the package to `dist`, once a copy has passed the checks of `request`."""
