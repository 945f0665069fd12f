"""Where a tree keeps ggml's CUDA back end, and the shim that turns its names into HIP's."""

import posixpath
from dataclasses import dataclass

from patchkit.support.trees import Tree

VARIANTS = ("hipblas", "cpu", "cuda")
BACKEND_MACROS = {"hip": ("GGML_USE_HIP", "GGML_USE_HIPBLAS"), "musa": ("GGML_USE_MUSA",)}

_COMMON_HEADER = "ggml-cuda/common.cuh"


@dataclass(frozen=True)
class Layout:
    sources: str
    """ggml's source folder: the one that holds ggml-cuda/."""

    def path(self, name: str) -> str:
        return posixpath.join(self.sources, name)

    @property
    def cuda(self) -> str:
        return self.path("ggml-cuda")

    @property
    def hip(self) -> str:
        """Holds HIP's CMake file, in trees from late 2024 on."""
        return self.path("ggml-hip")

    @property
    def common_header(self) -> str:
        return self.path(_COMMON_HEADER)

    def shim(self, tree: Tree) -> str:
        """Early trees kept the aliases in common.cuh itself."""
        separate = self.path("ggml-cuda/vendors/hip.h")
        if tree.get(separate):
            return separate
        return self.common_header

    def cuda_files(self, tree: Tree) -> list[str]:
        paths = tree.paths(self.cuda)
        beside = self.path("ggml-cuda.cu")
        if tree.get(beside):
            return [*paths, beside]
        return paths


def find_layout(tree: Tree) -> Layout | None:
    """The usual place, else the copy of ggml nearest to the root."""
    if tree.get(f"ggml/src/{_COMMON_HEADER}"):
        return Layout("ggml/src")
    marks = (_COMMON_HEADER, "ggml-cuda/vendors/hip.h")
    folders = [path.removesuffix(mark) for path in tree.paths() for mark in marks if f"/{path}".endswith(f"/{mark}")]
    if not folders:
        return None
    return Layout(min(folders, key=lambda folder: folder.count("/")).rstrip("/"))


def hip_macro(tree: Tree) -> str:
    """The macro that marks a HIP build in this tree: forks from before late 2024 use the older spelling."""
    current, older = BACKEND_MACROS["hip"]
    layout = find_layout(tree)
    header = layout and tree.get(layout.common_header)
    # The current spelling is a prefix of the older one, so equal counts mean that only the older occurs.
    if header and older in header.text and header.text.count(older) == header.text.count(current):
        return older
    return current
