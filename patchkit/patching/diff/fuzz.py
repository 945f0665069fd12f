"""Places the hunks that GNU patch only applies with fuzz, so that they can be cut afresh."""

from collections.abc import Sequence
from dataclasses import replace

from patchkit.patching.diff.apply import apply_files
from patchkit.patching.diff.placement import place_hunks
from patchkit.patching.diff.search import Search
from patchkit.patching.model import FileDiff, Hunk, Verdict
from patchkit.patching.target import Target
from patchkit.results import HunkResult, State
from patchkit.support.trees import Tree

# GNU patch's default.
_MOST_FUZZ = 2


def apply_loosely(files: Sequence[FileDiff], tree: Tree) -> Verdict | None:
    """The hunks to review, and the changes; None where fuzz does not help."""
    to_review = []
    loosened = []
    for file in files:
        entry = tree.get(file.old or "")
        if entry is None or not file.new:
            loosened.append(file)
            continue
        target = Target(file.path, entry)
        search = Search(file, target, explains=False)
        hunks = list(file.hunks)
        for number, placed in enumerate(place_hunks(file, target, None)):
            if not placed.state.failed:
                continue
            found = _loosen(hunks[number], search)
            if found is None:
                return None
            hunks[number], note = found
            to_review.append(note)
        loosened.append(replace(file, hunks=tuple(hunks)))
    verdict = apply_files(loosened, tree, tree, nearest=True)
    if verdict.state.failed:
        return None
    return Verdict(to_review, verdict.changes)


def _loosen(hunk: Hunk, search: Search) -> tuple[Hunk, HunkResult] | None:
    """`hunk` with as much of its context as still fits, and the note for its reviewer."""
    for fuzz in range(_MOST_FUZZ + 1):
        trial = _trimmed(hunk, fuzz)
        placed = search.place(trial, trial.old_start)
        if placed.state == State.APPLIES:
            at = placed.at
        elif trial.old_start in placed.candidates:
            at = trial.old_start  # among look-alikes, only the very line that the diff names is taken
        else:
            continue
        reason = (
            f"it applied only with fuzz {fuzz}"
            if fuzz
            else "it matched in several places, and was placed by its line number"
        )
        return trial, HunkResult(search.target.path, at + 1, State.MERGED, reason)
    return None


def _trimmed(hunk: Hunk, fuzz: int) -> Hunk:
    """One line of context stays on each side that has any."""
    top = min(fuzz, max(hunk.leading - 1, 0))
    bottom = min(fuzz, max(hunk.trailing - 1, 0))
    lines = hunk.lines[top : len(hunk.lines) - bottom]
    return replace(hunk, old_start=hunk.old_start + top, new_start=hunk.new_start + top, lines=lines, assumed_blanks=0)
