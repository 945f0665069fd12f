"""The trailer by which a picked patch names its commit, so that it retires once the pin has that commit."""

import re

from patchkit.patching.model import Step
from patchkit.support.cache import digest
from patchkit.support.trees import Tree

_TRAILER = re.compile(r"(?m)^Picked-From: (?:.* )?([0-9a-f]{40,64}) \((\w+)\)\r?$")
_END_OF_MESSAGE = re.compile(r"(?m)^---\n")
_SEAL_LENGTH = 8


def with_origin(step: Step, tree: Tree, location: str, commit: str) -> str:
    """The step's text. `tree` is the one that it applies to."""
    trailer = f"Picked-From: {location} {commit} ({_seal(step, tree)})\n"
    return _END_OF_MESSAGE.sub(lambda found: f"{trailer}{found[0]}", step.source, count=1)


def picked_commit(step: Step, tree: Tree) -> str:
    """Empty too where the patch has changed since: it may now do more than the commit."""
    found = _TRAILER.search(step.source)
    return found[1] if found and found[2] == _seal(step, tree) else ""


def names_commit(step: Step, commit: str) -> bool:
    return any(found[1] == commit for found in _TRAILER.finditer(step.source))


def _seal(step: Step, tree: Tree) -> str:
    """Of the lines that it removes and adds, which stay the same when a bump cuts it afresh."""
    removed, added = [], []
    for file in step.file_diffs(tree):
        for hunk in file.hunks:
            for start, end, lines in hunk.changes():
                removed += hunk.before[start:end]
                added += lines
    paths = sorted(step.touched_files(tree))
    return digest(paths, sorted(removed), sorted(added))[:_SEAL_LENGTH]
