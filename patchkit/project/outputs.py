"""Tells what a build made from what a person put into `build` and `dist`, so that `clean` deletes only the first."""

import re
from pathlib import Path

from patchkit.build import host_only
from patchkit.build.outputs import gathered_files
from patchkit.project.state import times_of
from patchkit.project.workdir import WorkDir
from patchkit.support.files import decode
from patchkit.support.trees import Folder

# The tools' own books, which Ninja's files do not name.
_BOOKKEEPING = re.compile(
    r"(^|/)(CMakeFiles/|_deps/|patchkit-|\.ninja_|\.cmake/|\.ninja/)"
    r"|^(build|configure|ccache)\.log$|^(build\.ninja|compile_commands\.json|CMakeCache\.txt)$"
    r"|(^|/)(cmake_install|CTestTestfile|[\w.+-]+-(config|version))\.cmake$"
)
_NINJA_FILES = ("build.ninja", ".ninja_log")


def foreign_files(work: WorkDir) -> list[str]:
    """By their paths below the work folder."""
    foreign = []
    for path in _everything(work.root / "dist"):
        if work.record.packages.get(path) != times_of(work.root / "dist" / path):
            foreign.append(f"dist/{path}")
    return [*foreign, *_foreign_in_builds(work.root, "build"), *_foreign_in_builds(work.root, host_only.FOLDER)]


def _foreign_in_builds(root: Path, builds: str) -> list[str]:
    foreign = []
    named: dict[str, set[str]] = {}
    for path in _everything(root / builds):
        name, _, inner = path.partition("/")
        folder = root / builds / name
        if name not in named:
            named[name] = _named_by_ninja(folder) | {f"bin/{copy.name}" for copy in gathered_files(folder)}
        if not inner or not _is_made(folder, inner, named[name]):
            foreign.append(f"{builds}/{path}")
    return foreign


def _everything(folder: Path) -> list[str]:
    if folder.is_symlink():
        return []
    files, repositories = Folder(folder).walk()
    return files + repositories


def _is_made(folder: Path, path: str, named: set[str]) -> bool:
    # A link, as from libggml.so to its version, holds none of anyone's bytes.
    return path in named or bool(_BOOKKEEPING.search(path)) or (folder / path).is_symlink()


def _named_by_ninja(folder: Path) -> set[str]:
    """Every word of the build's rules and of its log, as a path below `folder`."""
    words = set()
    for name in _NINJA_FILES:
        if (folder / name).is_file():
            # The folder's own path goes first, since it may hold spaces, which Ninja writes as `$ `.
            text = decode((folder / name).read_bytes()).replace("$ ", " ").replace(f"{folder}/", "")
            words.update(re.findall(r"[^\s:|]+", text))
    return words
