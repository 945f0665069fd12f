"""The GPU sources and the compiler flags that a tree's CMake files give to one back end."""

from dataclasses import dataclass, field
from functools import cached_property

from patchkit.ggml.layout import Layout
from patchkit.ggml.options import BACKEND_OPTIONS, backend_switches
from patchkit.ggml.outer import Outer, read_outer
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Tree, is_under, parents
from patchkit.syntax.cmake.interpreter import Interpreter
from patchkit.syntax.cmake.targets import Flags, Origin, definitions_in, flags_of
from patchkit.syntax.cmake.variables import UNKNOWN


@dataclass(frozen=True)
class Backend:
    outer: Outer
    sources: dict[str, Origin] = field(default_factory=dict)
    flags: Flags = field(default_factory=dict)
    removed: frozenset[str] = frozenset()
    """Sources that a list command takes out again, which is done on purpose."""
    is_complete: bool = False

    @cached_property
    def definitions(self) -> dict[str, Origin]:
        return definitions_in(self.flags)

    @cached_property
    def include_folders(self) -> list[str]:
        return [flag.removeprefix("-I") for flag in self.flags if flag.startswith("-I")]


def _variables(tree: Tree, layout: Layout, variant: str, setting: Setting, outer: Outer) -> dict[str, str]:
    """What a configure run for that back end starts with."""
    variables = {"CMAKE_BUILD_TYPE": "Release"}
    if variant == "hipblas":
        targets = ";".join(setting.gpu_targets) or UNKNOWN
        variables |= dict.fromkeys(("CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS"), targets)
        variables["CMAKE_HIP_COMPILER"] = "clang++"
    else:
        variables["CMAKE_CUDA_COMPILER"] = "nvcc"
    variables |= outer.variables
    # In the older layout one target takes the sources of every back end that is on.
    for options in BACKEND_OPTIONS.values():
        for option in options:
            variables.pop(option, None)
    return variables | (backend_switches(tree, layout, variant) or {BACKEND_OPTIONS[variant][0]: "ON"})


def read_backend(tree: Tree, layout: Layout, variant: str, setting: Setting) -> Backend:
    """Empty where the CMake files are missing, or do not lead to any GPU source."""
    own_folder = layout.hip if variant == "hipblas" else layout.cuda
    outer = read_outer(tree, variant, setting)
    variables = _variables(tree, layout, variant, setting, outer)

    def enters(folder: str) -> bool:
        return folder == own_folder or is_under(own_folder, folder)

    # From the top, as a project around ggml may add definitions; further down where that leads nowhere.
    for start in ["", *parents(own_folder), own_folder]:
        interpreter = Interpreter(tree, variables, enters)
        interpreter.run(start)
        backend = _collected(interpreter, layout, outer)
        if backend.sources:
            return backend
    return Backend(outer)


def _collected(interpreter: Interpreter, layout: Layout, outer: Outer) -> Backend:
    sources: dict[str, Origin] = {}
    flags: Flags = {}
    is_complete = True
    for target in interpreter.targets.values():
        if any(is_under(path, layout.sources) for path in target.sources):
            sources |= target.sources
            flags |= flags_of(target, interpreter.targets)
            is_complete = is_complete and target.is_complete
    return Backend(outer, sources, flags, frozenset(interpreter.removed), is_complete)
