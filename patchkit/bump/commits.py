"""Names the upstream commits behind a conflict."""

from dataclasses import replace

from patchkit.bump.carried import Carried
from patchkit.merge.document import document
from patchkit.merge.merged import Lines, MergedHunk
from patchkit.results import State
from patchkit.source.history import Commit, History
from patchkit.support.trees import Overlay
from patchkit.syntax.linediff import compare, moved_start

# Each costs a walk through the history, and a patch's conflicts mostly have one cause.
_MOST_HUNKS = 3


def with_commits(carried: Carried, history: History) -> Carried:
    hunks = list(carried.merged.hunks)
    conflicts = [index for index, hunk in enumerate(hunks) if hunk.state == State.CONFLICT]
    named: list[Commit] = []
    for index in conflicts[:_MOST_HUNKS]:
        hunk = hunks[index]
        path, commits = _behind(hunk, carried.before, history)
        new = [commit for commit in commits if commit not in named]
        named += new
        lines = [f"  upstream: {commit}" for commit in new]
        lines += [f"  to see it: {history.show_command(commit, path)}" for commit in new[:1]]
        hunks[index] = replace(hunk, message="\n".join([hunk.message, *lines]))
    return replace(carried, merged=replace(carried.merged, hunks=hunks))


def _behind(hunk: MergedHunk, tree: Overlay, history: History) -> tuple[str, list[Commit]]:
    """Following the lines that are there now would blame whoever last touched the neighbours of code that left."""
    if hunk.lost and (commits := history.commits_removing(*hunk.lost)):
        return hunk.lost[0], commits
    path, start, end = _unpatched(hunk.theirs or Lines(hunk.file, 0, 0), tree)
    if start < end:
        return path, history.commits_at(path, start + 1, end)
    if end:
        return path, history.commits_at(path, start, end + 1)  # the lines on both sides of a gap
    return path, history.commits_at(path, 0, 0)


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
