"""The GPU sources and the compiler flags that a tree's CMake files give to one back end."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from patchkit.ggml.layout import Layout
from patchkit.ggml.options import BACKEND_OPTIONS, backend_switches
from patchkit.ggml.outer import Outer, read_outer
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Tree, is_under, parents
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.interpreter import Interpreter
from patchkit.syntax.cmake.model import Model
from patchkit.syntax.cmake.targets import Flags, Origin, Target, definitions_in, flags_of, merged
from patchkit.syntax.cmake.variables import UNKNOWN

_CONCERNS_HIP = re.compile(rb"(?i)(?<![a-z])(hip|rocm)|\.cu\b")
_MAY_DEFINE_ANYTHING = re.compile(rf"(-D|-U)?\w*{UNKNOWN}.*|(SHELL:)?(--?include|-imacros|@).*", re.S)


@dataclass(frozen=True)
class Backend:
    outer: Outer
    sources: dict[str, Origin] = field(default_factory=dict)
    flags: Flags = field(default_factory=dict)
    removed: frozenset[str] = frozenset()
    """Sources that a list command takes out again, which is done on purpose."""
    is_complete: bool = False
    """Whether the build surely has no GPU source but those that were seen."""
    others: tuple["Backend", ...] = ()
    """The project's own targets outside ggml that are compiled as HIP."""
    plain_sources: frozenset[str] = frozenset()
    """The C and C++ files of every target that was seen."""

    @cached_property
    def definitions(self) -> dict[str, Origin]:
        return definitions_in(self.flags)

    @cached_property
    def include_folders(self) -> list[str]:
        return [flag.removeprefix("-I") for flag in self.flags if flag.startswith("-I") and UNKNOWN not in flag]

    @property
    def knows_include_folders(self) -> bool:
        return f"-I{UNKNOWN}" not in self.flags

    @cached_property
    def unread_macros(self) -> Origin | None:
        """A command that may define any macro: it has an unknown flag, forces a header in, or runs unseen code."""
        return next((origin for flag, origin in self.flags.items() if _MAY_DEFINE_ANYTHING.fullmatch(flag)), None)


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

    def enters(folder: str) -> Liveness:
        """The question is what the back end's folder builds, so a doubt whether it is reached ends at its door."""
        if folder == own_folder or is_under(own_folder, folder):
            return Liveness.LIVE
        is_other = variant == "hipblas" and folder not in (layout.cuda, layout.path("ggml-musa"))
        if is_under(folder, own_folder) or (is_other and _concerns_hip(tree, folder)):
            return Liveness.MAYBE
        return Liveness.DEAD

    # From the top, as a project around ggml may add definitions; further down where that leads nowhere.
    for start in ["", *parents(own_folder), own_folder]:
        interpreter = Interpreter(tree, variables, enters)
        interpreter.run(start)
        backend = _collected(interpreter, layout, outer, "HIP" if variant == "hipblas" else "CUDA")
        if backend.sources:
            return backend
    return Backend(outer)


def _concerns_hip(tree: Tree, folder: str) -> bool:
    scripts = [tree.get(path) for path in tree.paths(folder) if path.endswith(("/CMakeLists.txt", ".cmake"))]
    return any(script and _CONCERNS_HIP.search(script.data) for script in scripts)


def _collected(interpreter: Interpreter, layout: Layout, outer: Outer, language: str) -> Backend:
    model = interpreter.model
    of_ggml: list[Backend] = []
    others: list[Backend] = []
    for target in model.targets.values():
        sources = target.sources | {
            path: origin for path, origin in target.other_sources.items() if model.languages.get(path) == language
        }
        if any(is_under(path, layout.sources) for path in sources):
            of_ggml.append(_of_target(target, sources, model, outer, language))
            continue
        # CMake skips a .cu file unless it is given a language, or CUDA is on.
        sources = {
            path: origin
            for path, origin in sources.items()
            if model.languages.get(path) in (language, "CXX") or path.endswith(".hip")
            if not any(path in other.sources for other in others)
        }
        if sources:
            others.append(_of_target(target, sources, model, outer, language))
    return Backend(
        outer,
        merged(*(one.sources for one in of_ggml)),
        merged(*(one.flags for one in of_ggml)),
        frozenset(interpreter.removed),
        all(one.is_complete for one in of_ggml),
        tuple(others),
        frozenset(path for target in model.targets.values() for path in target.other_sources),
    )


def _of_target(target: Target, sources: dict[str, Origin], model: Model, outer: Outer, language: str) -> Backend:
    first, origin = next(iter(sources.items()))
    origin = origin._replace(liveness=Liveness.LIVE)
    flags = flags_of(target, model.targets, model.languages.get(first, language), origin)
    doubted = {path: sources[path]._replace(liveness=Liveness.MAYBE) for path in model.doubted_sources & set(sources)}
    return Backend(outer, sources | doubted, merged(model.doubts, flags), is_complete=target.is_complete)
