"""A bump in progress, kept in the work folder."""

import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from patchkit.bump.blobs import Blobs, StoredChanges, StoredMerge
from patchkit.bump.resolutions import Ids, Resolution
from patchkit.recipe.arguments import anchored, is_remote, local_path, without_login
from patchkit.recipe.model import Recipe
from patchkit.recipe.source import Source
from patchkit.support.files import shown
from patchkit.support.records import read_record, write_record

STATE_FILE = "state.json"


@dataclass(frozen=True)
class End:
    """The old or the new pin. The rest of its source, a login too, is taken from the recipe each time."""

    pin: str
    sha256: str
    location: str = ""
    """An archive's own address, as `storable` gives it."""

    def source(self, recipe: Recipe) -> Source:
        location = restored(self.location, recipe) or recipe.source.location
        return replace(recipe.source, location=location, pin=self.pin, sha256=self.sha256)


@dataclass(frozen=True)
class Owner:
    """The recipe that began the bump. One of its two paths holds whether it moved with the work folder or not."""

    path: str
    path_from_folder: str
    pin: str
    sha256: str

    @classmethod
    def of(cls, recipe: Recipe, folder: Path) -> "Owner":
        path = recipe.path.resolve()
        return cls(str(path), os.path.relpath(path, folder), recipe.source.pin, recipe.source.sha256)

    def find(self, folder: Path) -> Path | None:
        """None where it was renamed, deleted, or moved without the work folder."""
        for path in (folder / self.path_from_folder, Path(self.path)):
            if path.is_file():
                return path.resolve()
        return None

    def has_pin_of(self, recipe: Recipe) -> bool:
        return (self.pin, self.sha256) == (recipe.source.pin, recipe.source.sha256)


@dataclass(frozen=True)
class Stop:
    """The conflict that is in the work tree."""

    key: str
    has_base: bool
    before: StoredChanges
    """What the earlier steps do to the new pin."""
    unresolved: StoredMerge
    files: list[str]
    """Those that the step changes."""


@dataclass(frozen=True)
class StoredResolution:
    changes: StoredChanges
    basis: Ids


@dataclass(frozen=True)
class Picked:
    """A commit that `pick` is making a patch of."""

    name: str
    commit: str
    location: str
    """Of its repository, as `storable` gives it. Empty for the recipe's source."""


@dataclass
class BumpState:
    format: Literal[2]
    owner: Owner
    old: End
    new: End
    written_pin: str
    """The pin as it is to stand in the recipe: a tag may stay a tag."""
    mirror: str = ""
    strict: bool = False
    fix: bool = False
    stop: Stop | None = None
    skipped: list[str] = field(default_factory=list)
    resolutions: dict[str, StoredResolution] = field(default_factory=dict)
    """Both by the keys of their steps."""
    upstream_commits: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    """Digests of the results that earlier runs printed."""
    compiler_errors: list[str] = field(default_factory=list)
    """Digests of those that it has stopped at already."""
    final_files: Ids = field(default_factory=dict)
    """Set just before the recipe and patches are written: the ids that they will then have."""
    verify: bool = False
    picked: list[Picked] = field(default_factory=list)
    """With any, the pin stays, and these are carried onto the end of the series."""

    @property
    def holds_decisions(self) -> bool:
        """If not, it was only interrupted, and can as well begin again."""
        return bool(self.stop or self.skipped or self.resolutions)


@dataclass(frozen=True)
class _AnyFormat:
    format: Literal[1, 2]


class BumpFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.hint = f"Upgrade patchkit, or move {shown(path)} away to abandon the bump."
        self.blobs = Blobs(path / "files", self.hint)

    def stored_format(self) -> int | None:
        """None where no bump is in progress."""
        found = read_record(self.path / STATE_FILE, _AnyFormat, self.hint)
        return found.format if found else None

    def load(self) -> BumpState | None:
        return read_record(self.path / STATE_FILE, BumpState, self.hint)

    def save(self, state: BumpState) -> None:
        self.path.mkdir(exist_ok=True)
        write_record(self.path / STATE_FILE, state)

    def resolutions(self, state: BumpState) -> dict[str, Resolution]:
        return {key: Resolution(self.blobs.load(one.changes), one.basis) for key, one in state.resolutions.items()}

    def clear(self) -> None:
        # The state goes first: without it, whatever a kill leaves here means nothing.
        (self.path / STATE_FILE).unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)


def storable(location: str, recipe: Recipe, project_root: Path) -> str:
    """With no login; and relative to the recipe where it lies in the project, so that it moves with it."""
    if is_remote(location) or not local_path(location).is_relative_to(project_root):
        return without_login(location)
    return os.path.relpath(local_path(location), recipe.path.resolve().parent)


def restored(location: str, recipe: Recipe) -> str:
    if not location:
        return ""
    return anchored(location, recipe.path.resolve().parent)
