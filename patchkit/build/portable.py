"""Keeps binaries that are meant for other machines from being tuned to this one's CPU."""

from patchkit.build.compile_commands import read_commands
from patchkit.build.folder import BuildFolder
from patchkit.events import Recorder
from patchkit.recipe.build import NATIVE_SWITCH, Build
from patchkit.syntax.cmake.defines import by_name
from patchkit.syntax.cmake.variables import is_true

_NATIVE_FLAGS = ("-march=native", "-mcpu=native")


def is_portable(build: Build) -> bool:
    return not is_true(by_name(build.cmake).get(NATIVE_SWITCH, "ON"))


def portable_variables(build: Build) -> dict[str, str]:
    if not is_portable(build):
        return {}
    return {"LLAMA_NATIVE": "OFF"}  # llama.cpp's name for the switch until June 2024


def warn_if_native(built: BuildFolder, recorder: Recorder) -> None:
    """The smoke test cannot tell: it runs on the CPU that the binaries were built on."""
    if not is_portable(built.build) or not built.compile_commands.exists():
        return
    for command in read_commands(built.compile_commands):
        for flag in _NATIVE_FLAGS:
            if flag in command.argv:
                recorder.warning(
                    f"{command.file.name} is compiled with {flag} although {NATIVE_SWITCH} is off, so the binaries may "
                    "crash on another CPU. Turn the project's own switch off with -D, or patch the flag out."
                )
                return
