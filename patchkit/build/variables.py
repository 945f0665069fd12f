"""The CMake variables of a build: patchkit's own, under those of the recipe and the flags."""

import os
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.build.host_only import NO_DOWNLOADS, write_launcher
from patchkit.build.portable import portable_variables
from patchkit.errors import BuildError
from patchkit.ggml.layout import find_layout
from patchkit.ggml.options import BACKEND_OPTIONS, backend_switches, compiles_hip_as_cxx
from patchkit.recipe.build import PORTABLE
from patchkit.support.trees import Tree
from patchkit.syntax.cmake.defines import by_name, layered, variable_name
from patchkit.syntax.cmake.variables import is_true
from patchkit.toolchain.model import Toolchain

BUILD_TYPE = "Release"
TARGET_VARIABLES = ("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS")
"""Trees read one or another of the three, so all three are set alike."""
_LAUNCHERS = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "HIP", "CUDA")]


def cmake_variables(built: BuildFolder, tree: Tree) -> dict[str, str]:
    variables = {
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_RUNTIME_OUTPUT_DIRECTORY": str(built.binaries),
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": str(built.binaries),
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        "CMAKE_INSTALL_RPATH": "$ORIGIN",
        "CMAKE_INSTALL_RPATH_USE_LINK_PATH": "ON",
        # Unity files that name their parts by absolute path miss the compiler cache in another work folder.
        "CMAKE_UNITY_BUILD_RELOCATABLE": "ON",
    }
    if not built.build.preset:
        variables["CMAKE_BUILD_TYPE"] = BUILD_TYPE
    if built.build.project:
        variables["PATCHKIT_TREE"] = str(built.tree)
    if built.toolchain.root:
        variables["LLAMA_CURL"] = "OFF"  # the private root has no libcurl, and some releases insist on it
    if not is_true(by_name(built.build.cmake).get("BUILD_SHARED_LIBS", "ON")):
        # Debian's compilers link programs as position independent, and clang does not compile HIP so unasked.
        variables["CMAKE_POSITION_INDEPENDENT_CODE"] = "ON"
    variables |= portable_variables(built.build)
    launchers = launcher_variables(built.toolchain)
    if built.is_host_only:
        launchers = dict.fromkeys(_LAUNCHERS, str(write_launcher(built, tree))) | {"GGML_CCACHE": "OFF"}
        variables |= NO_DOWNLOADS
    given = dict(built.build.cmake)
    for key, value in built.build.cmake.items():
        # The binaries are built with it, and must still find the libraries beside them.
        if variable_name(key) == "CMAKE_INSTALL_RPATH" and "$ORIGIN" not in value.split(";"):
            given[key] = f"$ORIGIN;{value}".rstrip(";")
    return layered(variables, launchers, _for_back_end(built, tree), compiler_variables(built), given)


def _host_compilers(gpu_compiler: Path) -> dict[str, str]:
    """For C too, since a tree that needs this gives clang's flags to both."""
    for_c = gpu_compiler.with_name(gpu_compiler.name.replace("++", ""))
    return {"CMAKE_CXX_COMPILER": str(gpu_compiler), "CMAKE_C_COMPILER": str(for_c)}


def launcher_variables(toolchain: Toolchain) -> dict[str, str]:
    ccache = toolchain.which("ccache")
    if ccache is None:
        return {}
    return dict.fromkeys(_LAUNCHERS, ccache)


def _for_back_end(built: BuildFolder, tree: Tree) -> dict[str, str]:
    """What this tree needs in order to build the variant."""
    build = built.build
    if build.variant == "cpu":
        return {}
    layout = find_layout(tree)
    switches = backend_switches(tree, layout, build.variant)
    # The user may have turned it on in a way of their own. The compile commands will tell.
    if not (switches or build.cmake or build.preset or build.project):
        usual = ", ".join(BACKEND_OPTIONS[build.variant])
        raise BuildError(
            f"this tree has no CMake option for {build.variant} (looked for {usual})",
            "Name its own option in `cmake` or with -D, check `subdir` in the recipe, or choose another --variant.",
        )
    if build.variant == "hipblas" and compiles_hip_as_cxx(tree, layout):
        return switches | _host_compilers(Path(built.toolchain.gpu_compiler))
    return switches


def compiler_variables(built: BuildFolder) -> dict[str, str]:
    variables = {}
    if built.build.variant == "cuda":
        variables["CMAKE_CUDA_COMPILER"] = built.toolchain.gpu_compiler
        if not os.path.exists("/dev/nvidiactl"):
            # With no card to ask, "native" fails, and ggml's portable list of architectures is wanted.
            variables |= PORTABLE
    elif built.build.variant == "hipblas":
        variables = dict.fromkeys(TARGET_VARIABLES, ";".join(built.build.gpu_targets))
        variables["CMAKE_HIP_COMPILER"] = built.toolchain.gpu_compiler
        variables["CMAKE_PREFIX_PATH"] = built.toolchain.prefix
    return variables
