"""Reads the user's own project, which wraps the tree."""

import os
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.support.cache import cache_root
from patchkit.support.files import is_git_folder
from patchkit.support.limits import MIB
from patchkit.support.trees import Entry, read_entry

_MARKS_OF_OUTPUT = ("patchkit-work.json", "CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG")
"""A folder with one of these is a work folder, a build, a virtual environment or a cache."""
_LARGEST_FILE = 256 * MIB
"""The files are held in memory, and copied for each job. Anything larger is a model, not a source."""


def wrapper_files(project: Path, tree_at: str) -> dict[str, Entry]:
    """Its own files by path. Whatever it has at `tree_at` is left out, since the patched tree takes that place."""
    left_out = {cache_root()}
    if tree_at:
        left_out.add(project / tree_at)
    files = {}
    pending = [project]
    while pending:
        for path in sorted(pending.pop().iterdir()):
            if path in left_out or is_git_folder(path.name):
                continue
            if path.lstat().st_size > _LARGEST_FILE:
                raise UsageError(
                    f"{path} is too large to be copied with `project` (over {_LARGEST_FILE // MIB} MiB)",
                    "Move it out of that folder, and leave a link to it if the build needs it.",
                )
            if entry := read_entry(path):
                files[path.relative_to(project).as_posix()] = entry
            elif path.is_dir() and not any(os.path.lexists(path / mark) for mark in _MARKS_OF_OUTPUT):
                pending.append(path)
    return files
