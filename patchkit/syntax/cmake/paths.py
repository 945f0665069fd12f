"""The paths in CMake files, as paths in a tree that may exist only in memory."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.variables import UNKNOWN, Scope, bare
from patchkit.syntax.languages import is_gpu_source

_ROOT = "/@"
"""Stands for the tree's place on disk."""


def absolute(path: str) -> str:
    return f"{_ROOT}/{path}".rstrip("/")


@lru_cache(maxsize=4096)  # a list of sources passes through many commands
def _in_tree(full: str) -> str | None:
    full = posixpath.normpath(full)
    if full == _ROOT:
        return ""
    if UNKNOWN in full or not full.startswith(f"{_ROOT}/"):
        return None
    return full.removeprefix(f"{_ROOT}/")


class TreePaths:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._listings: dict[str, list[str]] = {}

    def inner(self, path: str, scope: Scope) -> str | None:
        """`path` relative to the tree, or None where it is unknown or outside."""
        return _in_tree(posixpath.join(scope.values.get("CMAKE_CURRENT_SOURCE_DIR", _ROOT), bare(path)))

    def gpu_sources(self, words: Iterable[str], scope: Scope) -> list[str]:
        paths = [self.inner(word, scope) for word in words if is_gpu_source(word)]
        return [path for path in paths if path]

    def exists(self, path: str) -> Liveness:
        """Sure only of files in the tree, as a tree does not list empty folders."""
        inner = _in_tree(path)
        if inner is None or not posixpath.splitext(inner)[1]:
            return Liveness.MAYBE
        return Liveness.of(self._tree.get(inner) is not None)

    def glob(self, pattern: str, scope: Scope, is_recursive: bool) -> list[str] | None:
        """None where the pattern is unknown, or leads out of the tree."""
        inner = self.inner(pattern, scope)
        if inner is None:
            return None
        return self._matching(inner, is_recursive)

    def _matching(self, pattern: str, is_recursive: bool) -> list[str]:
        folder = posixpath.dirname(re.split(r"[*?[]", pattern)[0])
        if folder not in self._listings:
            self._listings[folder] = self._tree.paths(folder)
        paths = [path for path in self._listings[folder] if fnmatchcase(path, pattern)]
        if is_recursive:
            return paths
        return [path for path in paths if path.count("/") == pattern.count("/")]
