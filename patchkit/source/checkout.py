"""A plain checkout as a source, with its uncommitted edits. It is read where it lies, and never written to."""

from pathlib import Path

from patchkit.recipe.wrapper import own_paths
from patchkit.source.snapshot import Snapshot, Stamp
from patchkit.support.cache import cache_root, digest
from patchkit.support.limits import MIB
from patchkit.support.trees import read_entry

_LARGEST_SOURCE = 32 * MIB
"""Anything larger is a model."""


def checkout_folder(root: Path) -> Path:
    """Where the cache keeps what belongs to this checkout."""
    return cache_root() / "checkouts" / digest(str(root))


def snapshot_of(root: Path) -> Snapshot:
    manifest = {}
    for path in own_paths(root):
        if path.lstat().st_size <= _LARGEST_SOURCE and (entry := read_entry(path)):
            manifest[path.relative_to(root).as_posix()] = Stamp.of(entry)
    folder = checkout_folder(root)
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "tree").is_symlink():
        (folder / "tree").symlink_to(root)
    return Snapshot(folder, dict(sorted(manifest.items())))
