"""Moves a real series from one commit to another, with patchkit's merge and with `git rebase`.

    python scripts/replay_series.py REVIEW_FOLDER REPOSITORY  OLD NEW PATCH_FOLDER  [OLD NEW PATCH_FOLDER]...

Both go on after a conflict, without that patch. Each `merged` result is written to REVIEW_FOLDER, to be read.
Times are CPU seconds of the merging alone.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from releases import measured
from seeded_edits import git

from patchkit.bump.carry import Carrier
from patchkit.bump.step import StepMerger
from patchkit.cli.main import tune_collector
from patchkit.events import Recorder
from patchkit.patching.series import load_series
from patchkit.recipe.source import Source
from patchkit.results import State
from patchkit.source.fetch import Fetcher


def by_git(clone: Path, old: str, new: str, patches: list[Path]) -> tuple[list[Path], int, float]:
    """The patches that apply to `old`, how many of those it carries, and its time."""
    git(clone, "checkout", "-qf", "--detach", old)
    applying = []
    for patch in patches:
        if git(clone, "apply", "--index", patch, check=False).returncode == 0:
            git(clone, "commit", "-qm", patch.name)
            applying.append(patch)
    conflicts = 0
    with measured() as cost:
        result = git(clone, "rebase", "--onto", new, old, check=False)
        while result.returncode:
            conflicts += 1
            assert conflicts <= len(applying), result.stderr
            result = git(clone, "rebase", "--skip", check=False)
    return applying, len(applying) - conflicts, cost.cpu


def by_patchkit(repository: Path, old: str, new: str, patches: list[Path], review: Path) -> tuple[Counter, float]:
    before, after = (Fetcher(Recorder()).fetch(Source("git", str(repository), pin)).tree for pin in (old, new))
    with measured() as cost:
        changed = [path for path, stamp in after.manifest.items() if before.manifest.get(path) != stamp]
        series = Carrier(before, after, StepMerger(changed)).carry(load_series(patches, Recorder()))
    for step in series.steps:
        if step.state == State.MERGED:
            reasons = [f"# {hunk.file}:{hunk.line}: {hunk.message}\n" for hunk in step.merged.hunks if hunk.message]
            (review / f"{new}-{step.patch.name}").write_text("".join(reasons) + step.text(), errors="surrogateescape")
    return Counter(step.state.value for step in series.steps), cost.cpu


def main(review: Path, repository: Path, moves: list[str]) -> None:
    tune_collector()
    review.mkdir(parents=True, exist_ok=True)
    totals: Counter = Counter()
    with tempfile.TemporaryDirectory() as name:
        clone = Path(name)
        git(clone, "clone", "-q", "--shared", repository, ".")
        for old, new, folder in zip(moves[::3], moves[1::3], moves[2::3], strict=True):
            patches, carried, git_cpu = by_git(clone, old, new, sorted(Path(folder).absolute().glob("*.patch")))
            states, cpu = by_patchkit(repository, old, new, patches, review)
            row = Counter(patches=len(patches), by_git=carried, git_cpu=round(git_cpu, 1), cpu=round(cpu, 1), **states)
            print(old, new, dict(row), flush=True)
            totals.update(row)
    print("all", {name: round(value, 1) for name, value in totals.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute(), sys.argv[3:])
