"""What reaches a tree's CMake files from outside: from a preset, the user, and a project that wraps the tree."""

from dataclasses import dataclass, field

from patchkit.ggml.options import BACKEND_OPTIONS, backend_switches
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Folder, Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.interpreter import Interpreter
from patchkit.syntax.cmake.presets import preset_variables
from patchkit.syntax.cmake.targets import Origin, definitions_in

_OF_THE_TREE = ("GGML_", "LLAMA_", "CMAKE_HIP_FLAGS", "CMAKE_CXX_FLAGS")


@dataclass(frozen=True)
class Outer:
    variables: dict[str, str] = field(default_factory=dict)
    definitions: dict[str, Origin] = field(default_factory=dict)
    """Their origins are in the wrapping project, where no patch reaches."""


def read_outer(tree: Tree, variant: str, setting: Setting) -> Outer:
    top = tree
    if setting.project:
        top = Folder(setting.project)
    variables = dict(setting.cmake)
    if setting.preset:
        variables = preset_variables(top, setting.preset) | variables
    if setting.project:
        return _from_project(top, variant, variables)
    return Outer(variables)


def _from_project(project: Tree, variant: str, given: dict[str, str]) -> Outer:
    switches = {BACKEND_OPTIONS[variant][0]: "ON"} | backend_switches(project, None, variant)
    interpreter = Interpreter(project, switches | given, enters=lambda folder: Liveness.DEAD)
    interpreter.run("")
    variables = {name: value for name, value in interpreter.variables.items() if name.startswith(_OF_THE_TREE)}
    flags = dict(interpreter.handed_down)
    if backend := interpreter.model.targets.get("ggml-hip" if variant == "hipblas" else "ggml-cuda"):
        flags |= backend.own_flags
    return Outer(given | variables, definitions_in(flags))
