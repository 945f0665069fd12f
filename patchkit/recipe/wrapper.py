"""Reads the user's own project, which wraps the tree."""

import os
from collections.abc import Iterator
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.support.cache import cache_root
from patchkit.support.files import is_git_folder
from patchkit.support.limits import MIB
from patchkit.support.trees import Entry, read_entry

_MARKS_OF_OUTPUT = ("patchkit-work.json", "CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG")
"""A folder with one of these is a work folder, a build, a virtual environment or a cache."""
LARGEST_FILE = 256 * MIB
"""The files are held in memory, and copied for each job. Anything larger is a model, not a source."""


def own_paths(project: Path, left_out: Path | None = None) -> Iterator[Path]:
    """All but its folders, without what git and builds have put in it."""
    pending = [project]
    while pending:
        for path in sorted(pending.pop().iterdir()):
            if path in (cache_root(), left_out) or is_git_folder(path.name):
                continue
            if path.is_symlink() or not path.is_dir():
                yield path
            elif not any(os.path.lexists(path / mark) for mark in _MARKS_OF_OUTPUT):
                pending.append(path)


def wrapper_files(project: Path, tree_at: str) -> dict[str, Entry]:
    """Its own files by path. Whatever it has at `tree_at` is left out, since the patched tree takes that place."""
    files = {}
    for path in own_paths(project, project / tree_at if tree_at else None):
        if path.lstat().st_size > LARGEST_FILE:
            raise UsageError(
                f"{path} is too large to be copied with `project` (over {LARGEST_FILE // MIB} MiB)",
                "Move it out of that folder, and leave a link to it if the build needs it.",
            )
        if entry := read_entry(path):
            files[path.relative_to(project).as_posix()] = entry
    return files
