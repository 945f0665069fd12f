"""Reads a bump that was stored in format 1, which named each step by its file's absolute path."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.bump.carry import keyed_steps
from patchkit.bump.resolutions import Ids
from patchkit.bump.state import STATE_FILE, BumpFolder, BumpState, End, Owner, StoredResolution
from patchkit.errors import UsageError
from patchkit.patching.model import Patch
from patchkit.recipe.arguments import is_remote, local_path, without_login
from patchkit.recipe.model import Recipe
from patchkit.recipe.source import Source, SourceKind
from patchkit.support.records import read_record
from patchkit.support.trees import Changes, Entry


@dataclass(frozen=True)
class _Resolution:
    basis: Ids
    files: dict[str, tuple[int, bytes] | None]


@dataclass(frozen=True)
class _State:
    old: Source
    new: Source
    written_pin: str
    mirror: str | None
    strict: bool
    conflict: str = ""
    skipped: list[str] = field(default_factory=list)
    resolutions: dict[str, _Resolution] = field(default_factory=dict)
    final_files: Ids = field(default_factory=dict)


def migrate(folder: BumpFolder, recipe: Recipe, patches: Sequence[Patch]) -> tuple[BumpState, str | None]:
    """The state, as yet with no stop, and the key of the step that it had stopped at."""
    stored = read_record(folder.path / STATE_FILE, _State, folder.hint)
    assert stored
    if not stored.final_files and not _is_of(stored.old, recipe.source):
        raise UsageError(
            f"the bump in this work folder was begun by another recipe, for {stored.old.location}",
            "Finish it with that recipe, or give this one another --work-dir.",
        )
    old, new = (_end(source) for source in (stored.old, stored.new))
    state = BumpState(2, Owner.of(recipe, folder.path), old, new, stored.written_pin, strict=stored.strict)
    state.mirror = without_login(stored.mirror or "")
    state.final_files = stored.final_files
    state.skipped = [_key(name, patches) for name in stored.skipped]
    for name, resolution in stored.resolutions.items():
        changes: Changes = dict.fromkeys(resolution.files)
        changes.update({path: Entry(file[1], file[0]) for path, file in resolution.files.items() if file})
        state.resolutions[_key(name, patches)] = StoredResolution(folder.blobs.store(changes), resolution.basis)
    if not stored.conflict:
        return state, None
    return state, _key(stored.conflict, patches)


def _is_of(stored: Source, source: Source) -> bool:
    """Format 1 does not name its recipe, so the source must tell."""
    if (stored.kind, stored.subdir) != (source.kind, source.subdir):
        return False
    if stored.location == source.location or (stored.sha256 and stored.sha256 == source.sha256):
        return True
    if stored.kind == SourceKind.PYPI or is_remote(stored.location):
        return False
    # It has moved along with the project.
    path = local_path(stored.location)
    return not path.exists() and path.name == local_path(source.location).name


def _end(source: Source) -> End:
    if source.kind == SourceKind.ARCHIVE:
        return End(source.pin, source.sha256, without_login(source.location))
    return End(source.pin, source.sha256)


def _key(name: str, patches: Sequence[Patch]) -> str:
    """`name` is PATH#NUMBER. The file may have been moved or copied since; one that is gone keeps that name."""
    path, _, number = name.rpartition("#")
    found = [patch for patch in patches if str(patch.path) == path]
    found = found or [patch for patch in patches if patch.path.name == Path(path).name]
    if len(found) != 1:
        return name
    keys = [key for key, (patch, _) in keyed_steps(patches).items() if patch is found[0]]
    return dict(zip(map(str, range(len(keys))), keys, strict=True)).get(number, name)
