"""Runs CMake, unless nothing that it reads has changed."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.evidence import refuse_other_targets, verify_configuration
from patchkit.build.failure import tool_failure
from patchkit.build.folder import BuildFolder
from patchkit.build.variables import cmake_variables
from patchkit.errors import BuildError
from patchkit.events import Recorder
from patchkit.support import process
from patchkit.support.cache import digest
from patchkit.support.records import read_cached, write_record
from patchkit.support.trees import Folder
from patchkit.syntax.cmake.defines import variable_name
from patchkit.syntax.languages import Language, language_of
from patchkit.toolchain.model import Toolchain

_STAMP = "patchkit-configured.json"
_READ_BY_CMAKE = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "HIPFLAGS", "LDFLAGS")
_UNUSED = re.compile(r"Manually-specified variables were not used by the project:\s+((?:\s*\w+\n)+)")


@dataclass(frozen=True)
class _Configured:
    key: str
    unused: list[str]
    """The variables that CMake was given and did not use."""
    toolchain: dict[str, str]


def configured_toolchain(folder: Path) -> Toolchain | None:
    stamp = read_cached(folder / _STAMP, _Configured)
    if stamp is None:
        return None
    return Toolchain.from_json(stamp.toolchain)


def configure(built: BuildFolder, recorder: Recorder) -> None:
    tree = Folder(built.source)
    if not tree.get("CMakeLists.txt"):
        raise BuildError(
            f"{built.source} has no CMakeLists.txt", "Set `subdir` in the recipe to where llama.cpp starts."
        )
    refuse_other_targets(built.build)
    built.folder.mkdir(parents=True, exist_ok=True)
    argv = ["cmake", "-S", str(built.source), "-B", str(built.folder), "-G", "Ninja"]
    argv += [f"-D{name}={value}" for name, value in cmake_variables(built, tree).items()]
    inherited = [os.environ.get(name) for name in _READ_BY_CMAKE]
    key = digest(argv, _toolchain_key(built.toolchain), _tree_key(tree), inherited)
    stamp = read_cached(built.folder / _STAMP, _Configured)
    if stamp is None or stamp.key != key or not (built.folder / "build.ninja").exists():
        (built.folder / _STAMP).unlink(missing_ok=True)
        unused = _run_cmake(built, argv, recorder)
        verify_configuration(built)
        stamp = _Configured(key, unused, built.toolchain.to_json())
        write_record(built.folder / _STAMP, stamp)
    if unused := [name for name in built.build.cmake if variable_name(name) in stamp.unused]:
        recorder.warning(f"this tree's CMake files do not use {', '.join(unused)}. Check the spelling.")


def _toolchain_key(toolchain: Toolchain) -> str:
    return digest(toolchain.location, toolchain.rocm, toolchain.hip)


def _tree_key(tree: Folder) -> str:
    """Ninja does not notice a file that a GLOB would find or lose, so the name of every file counts."""
    paths = tree.paths()
    scripts = [tree.get(path) for path in paths if language_of(path) is Language.CMAKE]
    return digest(paths, [script.id for script in scripts if script])


def _run_cmake(built: BuildFolder, argv: list[str], recorder: Recorder) -> list[str]:
    """Returns the variables that it did not use."""
    (built.folder / "CMakeCache.txt").unlink(missing_ok=True)  # it keeps variables that are no longer given
    built.compile_commands.unlink(missing_ok=True)
    # No library of an earlier setting may be loaded or packaged.
    shutil.rmtree(built.binaries, ignore_errors=True)
    recorder.info("configuring")
    result = process.run(built.command(argv), on_line=recorder.output)
    built.configure_log.write_text(result.output)
    if not result.ok:
        raise tool_failure(
            "CMake could not configure the tree", result.output, built.configure_log, built.source, recorder
        )
    unused = _UNUSED.search(result.output)
    if unused is None:
        return []
    return unused[1].split()
