"""Runs CMake, and then checks that it did what was asked."""

import os
import re
import shutil

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.failure import tool_failure
from patchkit.build.folder import BuildFolder
from patchkit.errors import BuildError
from patchkit.events import Recorder
from patchkit.ggml.gpus import expand_targets
from patchkit.ggml.layout import find_layout
from patchkit.ggml.options import BACKEND_OPTIONS, backend_options
from patchkit.support import process
from patchkit.support.cache import digest
from patchkit.support.files import read_json, write_json
from patchkit.support.trees import Folder

TARGET_VARIABLES = ("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS")
_UNUSED = re.compile(r"Manually-specified variables were not used by the project:\s+((?:\s*\w+\n)+)")


def _backend_variables(job: BuildFolder, tree: Folder) -> dict[str, str]:
    variant = job.build.variant
    if variant == "cpu":
        return {}
    options = backend_options(tree, find_layout(tree), variant)
    if not options:
        raise BuildError(
            f"this tree has no CMake option for {variant} (looked for {', '.join(BACKEND_OPTIONS[variant])})",
            "Check `subdir` in the recipe, or choose another --variant.",
        )
    variables = dict.fromkeys(options, "ON")
    if variant == "cuda":
        # With no card to ask, "native" fails, and ggml's portable list of architectures is wanted.
        portable = {} if os.path.exists("/dev/nvidiactl") else {"GGML_NATIVE": "OFF"}
        return variables | portable | {"CMAKE_CUDA_COMPILER": job.compilers.gpu_compiler}
    # Trees read one or another of the three, so all three say the same.
    variables |= dict.fromkeys(TARGET_VARIABLES, ";".join(job.build.gpu_targets))
    return variables | {
        "CMAKE_HIP_COMPILER": job.compilers.gpu_compiler,
        "CMAKE_PREFIX_PATH": job.toolchain.prefix,
    }


def _variables(job: BuildFolder, tree: Folder) -> dict[str, str]:
    variables = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_RUNTIME_OUTPUT_DIRECTORY": str(job.binaries),
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": str(job.binaries),
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        "CMAKE_INSTALL_RPATH": "$ORIGIN",
        "CMAKE_INSTALL_RPATH_USE_LINK_PATH": "ON",
        # Unity files that name their parts by absolute path miss the compiler cache in another work folder.
        "CMAKE_UNITY_BUILD_RELOCATABLE": "ON",
    }
    if ccache := job.toolchain.which("ccache"):
        variables |= {f"CMAKE_{language}_COMPILER_LAUNCHER": ccache for language in ("C", "CXX", "HIP", "CUDA")}
    if job.toolchain.root:
        variables["LLAMA_CURL"] = "OFF"  # the private root has no libcurl, and some releases insist on it
    given = {name.partition(":")[0] for name in job.build.cmake}
    variables |= _backend_variables(job, tree)
    return {name: value for name, value in variables.items() if name not in given} | dict(job.build.cmake)


def configure(job: BuildFolder, recorder: Recorder) -> None:
    tree = Folder(job.source)
    if not tree.get("CMakeLists.txt"):
        raise BuildError(f"{job.source} has no CMakeLists.txt", "Set `subdir` in the recipe to where llama.cpp starts.")
    _refuse_other_targets(job)
    job.folder.mkdir(parents=True, exist_ok=True)
    argv = ["cmake", "-S", str(job.source), "-B", str(job.folder), "-G", "Ninja"]
    argv += [f"-D{name}={value}" for name, value in _variables(job, tree).items()]
    paths = tree.paths()
    scripts = [(p, entry.id) for p in paths if p.endswith(("CMakeLists.txt", ".cmake")) and (entry := tree.get(p))]
    # CMake keeps variables that are no longer given, and does not notice new files that a GLOB would find.
    sources = [path for path in paths if path.endswith((".cu", ".cuh", ".c", ".cpp", ".h"))]
    inherited = [os.environ.get(name) for name in ("CC", "CXX", "CFLAGS", "CXXFLAGS", "HIPFLAGS", "LDFLAGS")]
    key = digest(argv, job.toolchain.to_json(), scripts, sources, inherited)
    stamp = job.folder / "patchkit-configured.json"
    known = read_json(stamp)
    if known.get("key") != key or not (job.folder / "build.ninja").exists():
        stamp.unlink(missing_ok=True)
        known = {"key": key, "unused": _run_cmake(job, argv, recorder)}
        _verify_backend(job)
        write_json(stamp, known)
    if unused := [name for name in job.build.cmake if name.partition(":")[0] in known["unused"]]:
        recorder.warning(f"this tree's CMake files do not use {', '.join(unused)}. Check the spelling.")


def _run_cmake(job: BuildFolder, argv: list[str], recorder: Recorder) -> list[str]:
    """Returns the variables that it did not use."""
    (job.folder / "CMakeCache.txt").unlink(missing_ok=True)
    (job.folder / "compile_commands.json").unlink(missing_ok=True)
    shutil.rmtree(job.binaries, ignore_errors=True)  # so that no library of an earlier setting is loaded or packaged
    recorder.info("configuring")
    result = process.run(job.command(argv), on_line=recorder.output)
    log = job.folder / "configure.log"
    log.write_text(result.output)
    if not result.ok:
        raise tool_failure("CMake could not configure the tree", result.output, log, job.source, recorder)
    unused = _UNUSED.search(result.output)
    return unused[1].split() if unused else []


def _overridden(cause: str) -> BuildError:
    return BuildError(
        f"the GPU targets were overridden: {cause}", "Give them with --gpu-targets or `gpu_targets` only."
    )


def _refuse_other_targets(job: BuildFolder) -> None:
    for name, value in job.build.cmake.items():
        if job.build.variant == "hipblas" and name.partition(":")[0] in TARGET_VARIABLES:
            try:
                agrees = expand_targets([value]) == job.build.gpu_targets
            except ValueError:
                agrees = False
            if not agrees:
                raise _overridden(f"{name}={value} is given, but the build is for {', '.join(job.build.gpu_targets)}")


def _verify_backend(job: BuildFolder) -> None:
    """The compile commands are the evidence: a cache variable can be ON and yet be ignored."""
    variant = job.build.variant
    database = job.folder / "compile_commands.json"
    commands = read_gpu_commands(database) if database.exists() else []
    built = "hipblas" if any(command.is_hip for command in commands) else "cuda" if commands else "cpu"
    if built != variant:
        raise BuildError(
            f"the {variant} back end was not enabled: CMake set up a {built} build",
            f"Look for a variable in the recipe, a -D flag or the tree's CMake files that overrides it; "
            f"see {job.folder / 'configure.log'}.",
        )
    for command in commands if variant == "hipblas" else []:
        if command.is_hip and command.gpu_targets != set(job.build.gpu_targets):
            found = ", ".join(sorted(command.gpu_targets)) or "the compiler's default"
            raise _overridden(f"{command.file.name} would be built for {found}, not {', '.join(job.build.gpu_targets)}")
