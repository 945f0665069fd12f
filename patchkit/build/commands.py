"""Builds with the recipe's own commands, for a project that does not use CMake."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from patchkit.build.evidence import refuse_other_targets
from patchkit.build.failure import tool_failure
from patchkit.build.folder import BuildFolder
from patchkit.build.outputs import gather, remove_binaries
from patchkit.build.stamp import Stamp, read_stamp, remove_stamp, stamp_key, write_stamp
from patchkit.build.tree_copy import PlannedTree, discard_copy, update_copy
from patchkit.build.variables import compiler_variables, launcher_variables
from patchkit.errors import BuildError, ToolchainError
from patchkit.events import Recorder
from patchkit.support import process
from patchkit.support.files import shown
from patchkit.syntax.cmake.defines import layered
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.model import DISTRIBUTION_PREFIX

_NOT_FOUND = 127
"""The exit status for a program that could not be started."""


def prepare_commands(built: BuildFolder, recorder: Recorder) -> None:
    """Any change starts from a new copy: a Makefile may not notice a new flag or header, and would keep old objects."""
    refuse_other_targets(built.build)
    built.folder.mkdir(parents=True, exist_ok=True)
    planned = PlannedTree(built)
    files = {path: (entry.mode, entry.id) for path, entry in planned.files.items()}
    key = stamp_key(built.toolchain, built.build.commands, built.build.outputs, _environment(built), files)
    stamp = read_stamp(built.folder)
    if stamp and stamp.key == key and built.top.is_dir():
        return
    remove_stamp(built.folder)
    remove_binaries(built)
    for left_by_cmake in (built.compile_commands, built.folder / "build.ninja"):
        left_by_cmake.unlink(missing_ok=True)
    recorder.info(f"copying the tree to {shown(built.top)}")
    discard_copy(built, recorder)
    update_copy(built, planned, recorder)
    write_stamp(built.folder, Stamp(key, built.toolchain.to_json()))


def run_commands(built: BuildFolder, jobs: int, recorder: Recorder) -> list[Path]:
    """Returns the outputs."""
    stamp = read_stamp(built.folder)
    assert stamp, "prepare_commands comes first"
    remaining = built.build.commands[stamp.commands_done :]
    if remaining:
        built.log.write_text("")
    else:
        recorder.info("nothing to compile")
    env = _environment(built) | {"MAKEFLAGS": f"-j{jobs}", "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs)}
    for argv in remaining:
        remove_stamp(built.folder)  # what a command leaves when it fails or is killed cannot be trusted
        _run(built, argv, env, recorder)
        stamp = replace(stamp, commands_done=stamp.commands_done + 1)
        write_stamp(built.folder, stamp)
    outputs = []
    for pattern in built.build.outputs:
        found = sorted(filter(Path.is_file, built.top.glob(pattern)))
        if not found:
            hint = f"Correct `outputs`: its paths are relative to {shown(built.top)}. The log is {shown(built.log)}."
            raise BuildError(f"the commands did not make {pattern}", hint)
        outputs += found
    gather(built, outputs)
    return outputs


def _run(built: BuildFolder, argv: tuple[str, ...], env: dict[str, str], recorder: Recorder) -> None:
    text = shlex.join(argv)
    recorder.info(text)
    with built.log.open("a", buffering=1) as log:
        log.write(f"$ {text}\n")

        def follow(line: str) -> None:
            log.write(line + "\n")
            recorder.output(line)

        result = process.run(built.command(argv, env, cwd=built.top), on_line=follow, is_watched=True)
    if result.code == _NOT_FOUND and "/" not in argv[0] and not built.toolchain.which(argv[0]):
        hint = install_hint([argv[0]])
        if built.toolchain.root:
            hint = (
                "A private toolchain cannot use this machine's programs. "
                "Add the Debian package of this one to `build.packages`."
            )
        raise ToolchainError(f"{argv[0]} is not in the toolchain, {built.toolchain}", hint, result.tail())
    if not result.ok:
        raise tool_failure(f"`{text}` {result.ending}", result.output, built.log, built.tree, recorder, built.top)


def _environment(built: BuildFolder) -> dict[str, str]:
    build = built.build
    toolchain = built.toolchain
    defines = layered(launcher_variables(toolchain), compiler_variables(built), build.cmake)
    # So that a program in `bin` finds the libraries beside it, and ROCm's.
    library_folders = ["$ORIGIN"]
    env = {
        "PATCHKIT_TREE": str(built.tree),
        "PATCHKIT_VARIANT": build.variant,
        "CMAKE_ARGS": shlex.join(f"-D{name}={value}" for name, value in defines.items()),
    }
    if build.variant == "cuda":
        env["CUDACXX"] = toolchain.gpu_compiler
    if build.variant == "hipblas":
        env["HIPCXX"] = toolchain.gpu_compiler
        env["GPU_TARGETS"] = env["AMDGPU_TARGETS"] = " ".join(build.gpu_targets)  # as Makefiles take a list
        env["HCC_AMDGPU_TARGET"] = ",".join(build.gpu_targets)  # hipcc's own, for where no flag names a target
        if toolchain.prefix != DISTRIBUTION_PREFIX:
            env["HIP_PATH"] = toolchain.prefix
            env["PATH"] = os.pathsep.join([f"{toolchain.prefix}/bin", toolchain.runner.environment()["PATH"]])
            library_folders.append(f"{toolchain.prefix}/lib")
    env["LD_RUN_PATH"] = os.pathsep.join(library_folders)
    return env
