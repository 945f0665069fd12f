"""Spots hunks that only work around a CUDA name which no longer needs it."""

import re
from collections.abc import Iterator

from patchkit.faults.presence import has_fault
from patchkit.ggml.layout import find_layout
from patchkit.ggml.names import cuda_names_in
from patchkit.ggml.setting import Setting
from patchkit.patching.model import FileDiff
from patchkit.support.trees import Tree, is_under

_GUARD = re.compile(r"\s*#\s*(if|else|endif)")
_LONGEST_WORKAROUND = 3  # lines; a longer change does more than avoid a name


def _replaced_names(file: FileDiff) -> set[str]:
    names: set[str] = set()
    for hunk in file.hunks:
        for start, end, added in hunk.changes():
            if max(end - start, len(added)) <= _LONGEST_WORKAROUND:
                names |= cuda_names_in("".join(hunk.before[start:end])) - cuda_names_in("".join(added))
    return names


def _guarded_names(file: FileDiff, old_lines: list[str]) -> set[str]:
    """Those that the diff puts under a condition which it adds."""
    names: set[str] = set()
    opened: list[int] = []
    for hunk in file.hunks:
        for start, _, added in hunk.changes():
            line = hunk.old_start + start
            for guard in filter(None, map(_GUARD.match, added)):
                if guard[1] == "if":
                    opened.append(line)
                elif opened:
                    names |= cuda_names_in("".join(old_lines[opened.pop() : line]))
    return names


def probably_unneeded(
    files: tuple[FileDiff, ...], old: Tree, new: Tree, setting: Setting
) -> Iterator[tuple[str, list[str]]]:
    """Files, each with those names. The trees are those before the patch."""
    layout = find_layout(old)
    shim = layout and old.get(layout.shim(old))
    if not layout or not shim:
        return
    mapped = set(re.findall(r"define\s+(\w+)", shim.text))
    for file in files:
        before = old.get(file.old or "")
        if before is None or not is_under(file.path, layout.sources):
            continue
        cured = []
        for name in sorted((_replaced_names(file) | _guarded_names(file, before.lines)) - mapped):
            if has_fault(old, "unmapped", name, setting) and has_fault(new, "unmapped", name, setting) is False:
                cured.append(name)
        if cured:
            yield file.path, cured
