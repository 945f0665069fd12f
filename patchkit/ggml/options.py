"""The CMake options that switch a back end on. They have been renamed, and an unknown one is ignored."""

from patchkit.ggml.layout import Layout
from patchkit.support.trees import Tree, parents
from patchkit.syntax.cmake.parser import parse

BACKEND_OPTIONS = {
    "hipblas": ("GGML_HIP", "GGML_HIPBLAS", "LLAMA_HIPBLAS"),
    "cuda": ("GGML_CUDA", "LLAMA_CUDA", "LLAMA_CUBLAS", "GGML_CUBLAS"),
}
_WRAPPER_SUFFIXES = {"hipblas": ("_HIPBLAS", "_HIP"), "cuda": ("_CUDA", "_CUBLAS")}


def _declared(tree: Tree, path: str) -> list[str]:
    entry = tree.get(path)
    calls = parse(entry.text) if entry else ()
    return [call.arguments[0].text for call in calls if call.name == "option" and call.arguments]


def backend_options(tree: Tree, layout: Layout | None, variant: str) -> list[str]:
    """The options of this tree that enable `variant`: ggml's own, and that of a project around it."""
    folders = [*parents(layout.sources), layout.sources] if layout else ["ggml"]
    top = _declared(tree, "CMakeLists.txt")
    declared = top + [name for folder in folders if folder for name in _declared(tree, f"{folder}/CMakeLists.txt")]
    own = [name for name in BACKEND_OPTIONS[variant] if name in declared][:1]
    wrappers = [
        name
        for name in top
        if name.endswith(_WRAPPER_SUFFIXES[variant]) and name.count("_") == 1 and name not in BACKEND_OPTIONS[variant]
    ]
    return own + wrappers[:1]
