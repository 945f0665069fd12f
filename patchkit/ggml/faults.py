"""The faults that a patch's `needed_while` can name. Each test answers None where it cannot tell."""

from collections.abc import Callable

from patchkit.ggml.setting import Setting
from patchkit.ggml.unmapped import is_unmapped
from patchkit.trees import Tree

FAULTS: dict[str, Callable[[Tree, str, Setting], bool | None]] = {"unmapped": is_unmapped}
