"""Checks that a build is for the back end and the GPU targets that were asked for."""

from patchkit.build.compile_commands import CompileCommand, read_gpu_commands
from patchkit.build.folder import BuildFolder
from patchkit.build.variables import TARGET_VARIABLES
from patchkit.errors import BuildError
from patchkit.ggml.gpus import expand_targets
from patchkit.recipe.build import Build
from patchkit.syntax.cmake.defines import by_name


def _overridden(cause: str) -> BuildError:
    return BuildError(
        f"the GPU targets were overridden: {cause}", "Give them with --gpu-targets or `gpu_targets` only."
    )


def refuse_other_targets(build: Build) -> None:
    if build.variant != "hipblas":
        return
    for name, value in by_name(build.cmake).items():
        if name not in TARGET_VARIABLES:
            continue
        try:
            agrees = expand_targets([value]) == build.gpu_targets
        except ValueError:
            agrees = False
        if not agrees:
            raise _overridden(f"{name}={value} is given, but the build is for {', '.join(build.gpu_targets)}")


def _variant_of(commands: list[CompileCommand]) -> str:
    if any(command.is_hip for command in commands):
        return "hipblas"
    if commands:
        return "cuda"
    return "cpu"


def verify_configuration(built: BuildFolder) -> None:
    """The compile commands are the evidence: a cache variable can be ON and yet be ignored."""
    build = built.build
    commands = []
    if built.compile_commands.exists():
        commands = read_gpu_commands(built.compile_commands)
    variant = _variant_of(commands)
    if variant != build.variant:
        raise BuildError(
            f"the {build.variant} back end was not enabled: CMake set up a {variant} build",
            f"Look for a variable in the recipe, a -D flag or the tree's CMake files that overrides it; "
            f"see {built.configure_log}.",
        )
    for command in commands:
        if command.is_hip and command.gpu_targets != set(build.gpu_targets):
            found = ", ".join(sorted(command.gpu_targets)) or "the compiler's default"
            raise _overridden(f"{command.file.name} would be built for {found}, not {', '.join(build.gpu_targets)}")
