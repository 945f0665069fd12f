"""Reads the user's own project, which wraps the tree."""

import os
from pathlib import Path

from patchkit.support.cache import cache_root
from patchkit.support.files import is_git_folder
from patchkit.support.trees import Entry, read_entry

_MARKS_OF_OUTPUT = ("patchkit-work.json", "CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG")
"""A folder with one of these is a work folder, a build, a virtual environment or a cache."""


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
            if entry := read_entry(path):
                files[path.relative_to(project).as_posix()] = entry
            elif path.is_dir() and not any(os.path.lexists(path / mark) for mark in _MARKS_OF_OUTPUT):
                pending.append(path)
    return files
