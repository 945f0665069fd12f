"""Keeps what patchkit could not write again, where it would otherwise be deleted or overwritten."""

import shlex
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from patchkit.support.files import shown
from patchkit.support.wording import listed

SET_ASIDE = "set-aside"
"""The folder inside a work folder. patchkit never deletes anything from it."""


class Shelf:
    """A new folder for files from below `origin`, which keep their paths."""

    def __init__(self, work_root: Path, origin: Path, paths: Sequence[str]) -> None:
        self.origin = origin
        self.paths = paths
        shelves = work_root / SET_ASIDE
        shelves.mkdir(parents=True, exist_ok=True)
        (shelves / ".gitignore").write_text("*\n")
        # The files lie one folder down, so that `cp -a` does not give the origin mkdtemp's private mode.
        self.folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=shelves), "files")
        self.folder.mkdir()

    @property
    def listing(self) -> str:
        return f"{listed(self.paths)}: set aside in {shown(self.folder)}"

    @property
    def announcement(self) -> str:
        """To be shown before anything moves, so that a kill leaves no file in a place that was not named."""
        origin = shlex.quote(shown(self.origin))
        command = f"cp -a {shlex.quote(shown(self.folder) + '/.')} {origin}"
        if self.origin.is_relative_to(self.folder.parents[2]):
            command = f"mkdir -p {origin} && {command}"  # `clean` may have removed it by then
        return f"{self.listing}\nTo bring them back: {command}"

    def move_in(self) -> None:
        for path in self.paths:
            shutil.move(self.origin / path, self._place_for(path))

    def copy_in(self) -> None:
        for path in self.paths:
            shutil.copy2(self.origin / path, self._place_for(path), follow_symlinks=False)

    def _place_for(self, path: str) -> Path:
        place = self.folder / path
        place.parent.mkdir(parents=True, exist_ok=True)
        return place
