"""Places the hunks that `patch` only applies with fuzz, so that they can be cut afresh."""

from dataclasses import replace

from patchkit.patching.diff.apply import DiffRun
from patchkit.patching.diff.names import resolve_names
from patchkit.patching.diff.placement import place_hunks
from patchkit.patching.model import Diff, FileDiff, Hunk
from patchkit.patching.target import Target
from patchkit.results import HunkResult, State
from patchkit.support.trees import Changes, Tree

_MOST_FUZZ = 2


def _trimmed(hunk: Hunk, fuzz: int) -> Hunk:
    top, bottom = min(fuzz, max(hunk.leading - 1, 0)), min(fuzz, max(hunk.trailing - 1, 0))
    lines = hunk.lines[top : len(hunk.lines) - bottom]
    return replace(hunk, old_start=hunk.old_start + top, new_start=hunk.new_start + top, lines=lines, assumed_blanks=0)


def _loosened(file: FileDiff, tree: Tree, notes: list[HunkResult]) -> FileDiff:
    entry = tree.get(file.old or "")
    if entry is None or not file.new:
        return file
    target, hunks = Target(file.path, entry), []
    for hunk, placed in zip(file.hunks, place_hunks(file, target, None), strict=True):
        for fuzz in range(_MOST_FUZZ + 1) if placed.state.failed else ():
            trial = _trimmed(hunk, fuzz)
            (again,) = place_hunks(replace(file, hunks=(trial,)), target, None)
            # Among look-alikes only the very line that the diff names is taken, and that for review.
            if again.state == State.APPLIES or trial.old_start in again.rivals:
                why = f"it applied only with fuzz {fuzz}" if fuzz else "only its line number told it from look-alikes"
                notes.append(
                    HunkResult(file.path, (trial.old_start if again.rivals else again.at) + 1, State.MERGED, why)
                )
                hunk = trial
                break
        else:
            if placed.state.failed:
                notes.append(HunkResult(file.path, placed.at + 1, placed.state, placed.message))
        hunks.append(hunk)
    return replace(file, hunks=tuple(hunks))


def apply_with_fuzz(diff: Diff, tree: Tree) -> tuple[list[HunkResult], Changes] | None:
    """The hunks to review, and the changes; None where fuzz does not help."""
    notes: list[HunkResult] = []
    files = tuple(_loosened(file, tree, notes) for file in resolve_names(diff, tree).files)
    results, changes = DiffRun(tree, tree, nearest=True).run(replace(diff, files=files))
    return None if any(hunk.state.failed for hunk in results + notes) else (notes, changes)
