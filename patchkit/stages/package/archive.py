"""The format `tar`."""

import glob
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.package import archive
from patchkit.package.manifest import Manifest
from patchkit.project.outputs import foreign_files
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.smoke.request import SmokeRequest
from patchkit.support.wording import listed


@dataclass(frozen=True)
class ArchivePacker:
    session: Session

    def file_pattern(self, built: BuildFolder) -> str:
        return glob.escape(self._file_name(built))

    def pack(self, dist: Path, built: BuildFolder, manifest: Manifest, request: SmokeRequest) -> Path:
        root, recorder = self.session.work_root, self.session.recorder
        foreign = [root / path for path in foreign_files(WorkDir(root))]
        left_out = [path for path in foreign if path.is_relative_to(built.binaries)]
        if left_out:
            names = listed([path.name for path in left_out])
            recorder.warning(f"left out of the package, since the build did not make them: {names}")
        destination = dist / self._file_name(built)
        archive.make_archive(destination, built, manifest, request, recorder, left_out)
        return destination

    def _file_name(self, built: BuildFolder) -> str:
        name = built.job_id or f"{self.session.recipe.name}-{built.folder.name}"
        return name + archive.SUFFIX
