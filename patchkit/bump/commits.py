"""Names the upstream commits behind a conflict."""

from dataclasses import replace

from patchkit.bump.carried import Carried
from patchkit.merge.document import document
from patchkit.merge.merged import Lines
from patchkit.results import State
from patchkit.source.history import History
from patchkit.support.trees import Overlay
from patchkit.syntax.linediff import compare, moved_start

# Each costs a walk through the history, and a patch's conflicts mostly have one cause.
_MOST_HUNKS = 3


def with_commits(carried: Carried, history: History) -> Carried:
    hunks = list(carried.merged.hunks)
    conflicts = [index for index, hunk in enumerate(hunks) if hunk.state == State.CONFLICT]
    for index in conflicts[:_MOST_HUNKS]:
        hunk = hunks[index]
        path, start, end = _unpatched(hunk.theirs or Lines(hunk.file, 0, 0), carried.before)
        if start < end:
            commits = history.commits_at(path, start + 1, end)
        elif end:
            commits = history.commits_at(path, start, end + 1)  # the lines on both sides of a gap
        else:
            commits = history.commits_at(path, 0, 0)
        hunks[index] = replace(hunk, message="\n".join([hunk.message, *(f"  upstream: {one}" for one in commits)]))
    return replace(carried, merged=replace(carried.merged, hunks=hunks))


def _unpatched(lines: Lines, tree: Overlay) -> Lines:
    """As upstream numbers them, without the earlier patches."""
    path, start, end = lines
    patched, pristine = tree.get(path), tree.base.get(path)
    if not patched or not pristine or patched == pristine:
        return lines
    moved = moved_start(compare(document(path, patched).lines, document(path, pristine).lines), start, start)
    if moved is None:
        return Lines(path, 0, 0)
    return Lines(path, moved, moved + end - start)
