"""The GPU sources and the definitions that a tree's CMake files give to one back end."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field

from patchkit.ggml.layout import Layout
from patchkit.ggml.options import BACKEND_OPTIONS, backend_options
from patchkit.support.trees import Tree, is_under
from patchkit.syntax.cmake.interpreter import Interpreter, Origin


@dataclass(frozen=True)
class Backend:
    sources: dict[str, Origin] = field(default_factory=dict)
    definitions: dict[str, Origin] = field(default_factory=dict)
    """Keyed as CMake has them: NAME or NAME=VALUE."""
    removed: frozenset[str] = frozenset()
    """Sources that a list command takes out again, which is done on purpose."""
    is_complete: bool = False


def read_backend(tree: Tree, layout: Layout, variant: str, options: Mapping[str, str]) -> Backend:
    """Empty where the CMake files are missing, or do not lead to any GPU source."""
    own_folder = layout.path("ggml-hip") if variant == "hipblas" else layout.cuda
    ggml_root = posixpath.dirname(layout.sources)
    switches = dict.fromkeys(backend_options(tree, layout, variant) or BACKEND_OPTIONS[variant][:1], "ON")

    def enters(folder: str) -> bool:
        return folder == own_folder or is_under(own_folder, folder)

    for start in dict.fromkeys([posixpath.dirname(ggml_root), ggml_root, layout.sources, own_folder]):
        interpreter = Interpreter(tree, {**options, **switches}, enters)
        interpreter.run(start)
        owners = [target for target in interpreter.targets.values() if target.sources]
        if owners:
            definitions = dict(interpreter.common_definitions)
            sources: dict[str, Origin] = {}
            for target in owners:
                sources |= target.sources
                definitions |= target.definitions
            is_complete = all(target.is_complete for target in owners)
            return Backend(sources, definitions, frozenset(interpreter.removed), is_complete)
    return Backend()
