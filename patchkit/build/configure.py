"""Runs CMake, unless nothing that it reads has changed."""

import posixpath
import re

from patchkit.build.evidence import refuse_other_targets, verify_configuration
from patchkit.build.failure import tool_failure
from patchkit.build.folder import BuildFolder
from patchkit.build.outputs import remove_binaries, remove_objects
from patchkit.build.portable import warn_if_native
from patchkit.build.stamp import Stamp, read_stamp, remove_stamp, stamp_key, write_stamp
from patchkit.build.tree_copy import PlannedTree, update_copy
from patchkit.build.variables import BUILD_TYPE, cmake_variables
from patchkit.errors import BuildError
from patchkit.events import Recorder
from patchkit.recipe.build import PORTABLE
from patchkit.support import process
from patchkit.support.trees import Folder, Tree
from patchkit.syntax.cmake.defines import variable_name
from patchkit.syntax.languages import Language, language_of

_UNUSED = re.compile(r"Manually-specified variables were not used by the project:\s+((?:\s*\w+\n)+)")


def configure(built: BuildFolder, recorder: Recorder) -> None:
    refuse_other_targets(built.build)
    tree = _prepare_tree(built, recorder)
    argv = ["cmake", "-S", str(built.top), "-B", str(built.folder), "-G", "Ninja"]
    if built.build.preset:
        argv.append(f"--preset={built.build.preset}")
    argv += [f"-D{name}={value}" for name, value in cmake_variables(built, tree).items()]
    # Ninja does not notice a file that a GLOB would find or lose, so the name of every file counts.
    paths = tree.paths()
    scripts = [tree.get(path) for path in paths if _is_read_by_cmake(path)]
    key = stamp_key(built.toolchain, argv, paths, [script.id for script in scripts if script])
    stamp = read_stamp(built.folder)
    if stamp is None or stamp.key != key or not (built.folder / "build.ninja").exists():
        if stamp and stamp.toolchain.get("hip") not in (None, "", built.toolchain.hip):
            remove_objects(built.folder)  # Ninja goes by dates, and a package's headers keep those of their packaging
        remove_stamp(built.folder)
        unused = _run_cmake(built, argv, recorder)
        verify_configuration(built)
        stamp = Stamp(key, built.toolchain.to_json(), unused)
        write_stamp(built.folder, stamp)
    warn_if_native(built, recorder)
    # A project that has no such switch, and no such flag, is portable as it is.
    typed = [name for name, value in built.build.cmake.items() if (name, value) not in PORTABLE.items()]
    if unused := [name for name in typed if variable_name(name) in stamp.unused]:
        recorder.warning(f"this tree's CMake files do not use {', '.join(unused)}. Check the spelling.")


def _prepare_tree(built: BuildFolder, recorder: Recorder) -> Tree:
    project = built.build.project
    if not ((project or built.source) / "CMakeLists.txt").exists():
        hint = "Set `subdir` in the recipe to where the project starts, or give `commands` to build it with."
        if project:
            hint = "Correct `project` in the recipe, or give `commands` to build it with."
        raise BuildError(f"{project or built.source} has no CMakeLists.txt", hint)
    built.folder.mkdir(parents=True, exist_ok=True)
    if project is None:
        return Folder(built.source)
    planned = PlannedTree(built)
    update_copy(built, planned, recorder)
    return planned


def _is_read_by_cmake(path: str) -> bool:
    """A presets file may include others, which by custom are named alike."""
    name = posixpath.basename(path).lower()
    return language_of(path) is Language.CMAKE or ("preset" in name and name.endswith(".json"))


def _run_cmake(built: BuildFolder, argv: list[str], recorder: Recorder) -> list[str]:
    """Returns the variables that it did not use."""
    (built.folder / "CMakeCache.txt").unlink(missing_ok=True)  # it keeps variables that are no longer given
    built.compile_commands.unlink(missing_ok=True)
    remove_binaries(built)
    recorder.info("configuring")
    # From the environment, the build type is a default that a preset can change.
    result = process.run(built.command(argv, {"CMAKE_BUILD_TYPE": BUILD_TYPE}), on_line=recorder.output)
    built.configure_log.write_text(result.output)
    if not result.ok:
        log = built.configure_log
        failure = tool_failure("CMake could not configure the tree", result.output, log, built.tree, recorder)
        if built.build.packages and not built.toolchain.root:
            needed = ", ".join(built.build.packages)
            failure.hint += f" The recipe needs these Debian packages, or this distribution's equivalents: {needed}."
        raise failure
    unused = _UNUSED.search(result.output)
    if unused is None:
        return []
    return unused[1].split()
