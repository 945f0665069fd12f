"""Keeps a build's `bin` folder equal to what the build makes, and leaves a person's files in it alone."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.build.ninja import read_log
from patchkit.errors import BuildError
from patchkit.support.records import read_cached, write_record

_GATHERED = "patchkit-outputs.json"


def gathered_files(folder: Path) -> list[Path]:
    """The copies in `bin` of what this build folder made elsewhere."""
    return [folder / "bin" / name for name in read_cached(folder / _GATHERED, list[str]) or []]


def gather(built: BuildFolder, files: Iterable[Path]) -> None:
    """Copies them into `bin`, where `run`, the smoke test and the package look."""
    by_name: dict[str, Path] = {}
    for file in files:
        other = by_name.setdefault(file.name, file)
        if other.resolve() != file.resolve():
            raise BuildError(f"{other} and {file} have the same name", "Build only one of the two, or rename one.")
    built.binaries.mkdir(exist_ok=True)
    earlier = {path.name for path in gathered_files(built.folder)}
    write_record(built.folder / _GATHERED, sorted(earlier.union(by_name)))
    for name, file in by_name.items():
        copy = built.binaries / name
        if copy.exists() and filecmp.cmp(file, copy):
            continue
        copy.unlink(missing_ok=True)  # a running program cannot be written to
        if file.is_symlink() and os.readlink(file) in by_name:
            copy.symlink_to(os.readlink(file))
        else:
            shutil.copy2(file, copy)


def remove_binaries(built: BuildFolder) -> None:
    """No library of an earlier setting may be loaded or packaged."""
    made = [built.folder / output for output in read_log(built.folder)]
    for path in [*made, *gathered_files(built.folder)]:
        if path.is_relative_to(built.binaries) and (path.is_symlink() or path.is_file()):
            path.unlink()
    (built.folder / _GATHERED).unlink(missing_ok=True)


def remove_objects(folder: Path) -> None:
    """The binaries still run, and the next build compiles all again."""
    for output in read_log(folder):
        if output.endswith(".o") and not os.path.isabs(output):
            (folder / output).unlink(missing_ok=True)
