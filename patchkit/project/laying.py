"""Works out which files a recipe's `files` puts where in the tree."""

import posixpath
from collections.abc import Collection, Mapping
from pathlib import Path

from patchkit.errors import PatchError, UsageError
from patchkit.recipe.files import Files
from patchkit.source.snapshot import require_room
from patchkit.support.files import shown
from patchkit.support.trees import Entry, Folder, Overlay, read_entry


def own_files(files: Files, work_root: Path) -> dict[str, Path]:
    """The user's file behind each path of the tree. A later entry wins."""
    origins = {}
    for own in files.own:
        if not own.path.is_dir():
            origins[own.to or own.path.name] = own.path
            continue
        if work_root.is_relative_to(own.path):
            raise UsageError(
                f"files: {shown(own.path)} holds the work folder", "Name the files or a subfolder, or give --work-dir."
            )
        for inner in Folder(own.path).paths():
            origins[posixpath.join(own.to, inner)] = own.path / inner
    return origins


def read_own_files(origins: Mapping[str, Path]) -> dict[str, Entry]:
    entries = {}
    for path, origin in origins.items():
        entry = read_entry(origin)
        if entry is None:
            raise UsageError(f"files: {shown(origin)} is not a plain file", "Move it away.")
        entries[path] = entry
    return entries


def add_copies(files: Files, tree: Overlay, own: Collection[str]) -> dict[str, str]:
    """Make the copies in `tree`, and return the original of each. None replaces a file of the user's."""
    originals: dict[str, str] = {}
    for copy in files.copies:
        if tree.get(copy.path):
            pairs = {copy.to or posixpath.basename(copy.path): copy.path}
        else:
            inside = len(copy.path) + 1
            pairs = {posixpath.join(copy.to, path[inside:]): path for path in tree.paths(copy.path)}
        if not pairs:
            raise PatchError(
                f"files: the patched tree has no '{copy.path}'; nothing was written",
                "Correct `from_tree`: upstream may have moved it.",
            )
        pairs = {path: original for path, original in pairs.items() if path not in own}
        require_room({*tree.paths(), *pairs})
        tree.changes |= {path: tree.get(original) for path, original in pairs.items()}
        originals |= pairs
    return originals
