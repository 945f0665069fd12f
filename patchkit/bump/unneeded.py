"""Spots hunks that only work around a CUDA name which no longer needs it."""

import re
from collections.abc import Iterator

from patchkit.ggml.faults import has_fault
from patchkit.ggml.layout import find_layout
from patchkit.ggml.setting import Setting
from patchkit.patching.model import FileDiff
from patchkit.support.trees import Tree, is_under

_CUDA_NAME = re.compile(r"\b(?:make_)?(?:cuda|cublas|cu)[A-Z]\w+|\b(?:CUBLAS|CUDA_R|CU)_\w+")
_GUARD = re.compile(r"\s*#\s*(if|else|endif)")


def _avoided_names(file: FileDiff, before: Tree) -> set[str]:
    """The CUDA names that the diff takes out, or puts under a condition that it adds."""
    entry = before.get(file.old or "")
    old_lines = entry.text.split("\n") if entry else []
    names: set[str] = set()
    opened: list[int] = []
    for hunk in file.hunks:
        for start, end, added in hunk.changes():
            if end - start <= 3 and len(added) <= 3:
                names |= set(_CUDA_NAME.findall("".join(hunk.before[start:end]))) - set(
                    _CUDA_NAME.findall("".join(added))
                )
            for guard in filter(None, map(_GUARD.match, added)):
                if guard[1] == "if":
                    opened.append(hunk.old_start + start)
                elif opened:
                    names |= set(_CUDA_NAME.findall("\n".join(old_lines[opened.pop() : hunk.old_start + start])))
    return names


def probably_unneeded(files: tuple[FileDiff, ...], old: Tree, new: Tree, setting: Setting) -> Iterator[tuple[str, str]]:
    """Files, each with the reason. The trees are those before the patch."""
    layout = find_layout(old)
    shim = old.get(layout.shim(old)) if layout else None
    for file in files if layout and shim else ():
        if layout and shim and is_under(file.path, layout.sources):
            names = [
                name for name in sorted(_avoided_names(file, old)) if not re.search(rf"define\s+{name}\b", shim.text)
            ]
            cured = [
                name
                for name in names
                if has_fault(old, "unmapped", name, setting) and has_fault(new, "unmapped", name, setting) is False
            ]
            if cured:
                yield file.path, f"probably unneeded: upstream now maps or guards {', '.join(cured)}"
