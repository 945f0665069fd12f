"""Moves a real series from one commit to another, with patchkit's merge, `git rebase` and `git am -3`.

    python scripts/replay_series.py REVIEW_FOLDER REPOSITORY  OLD NEW PATCH_FOLDER  [OLD NEW PATCH_FOLDER]...

All go on after a conflict, without that patch. Each `merged` result is written to REVIEW_FOLDER, to be read.
Times are CPU seconds. patchkit and `git rebase` need the patches applied to the old pin first, which is timed apart.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from releases import measured
from seeded_edits import git

from patchkit.bump.carry import Carrier
from patchkit.bump.progress import Progress
from patchkit.bump.step import StepMerger
from patchkit.cli.main import tune_collector
from patchkit.events import Recorder
from patchkit.patching.series import load_series
from patchkit.recipe.source import Source
from patchkit.results import State
from patchkit.source.fetch import Fetcher

MOST_PATCHES = 1000


def going_on(clone: Path, command: str, *arguments: str | Path) -> tuple[int, float]:
    """Runs `git rebase` or `git am`, and skips each patch that conflicts. Returns their number, and the time."""
    conflicts = 0
    with measured() as cost:
        result = git(clone, command, *arguments, check=False)
        while result.returncode:
            conflicts += 1
            assert conflicts <= MOST_PATCHES, result.stderr
            result = git(clone, command, "--skip", check=False)
    return conflicts, cost.cpu


def by_git(clone: Path, old: str, new: str, patches: list[Path]) -> tuple[list[Path], Counter]:
    """The patches that apply to `old`, and how git fares with those."""
    git(clone, "checkout", "-qf", "--detach", old)
    applying = []
    with measured() as committing:
        for patch in patches:
            if git(clone, "apply", "--index", patch, check=False).returncode == 0:
                git(clone, "commit", "-qm", patch.name)
                applying.append(patch)
    mailbox = clone / ".git/series.mbox"
    git(clone, "format-patch", f"--output={mailbox}", old)
    conflicts, rebase_cpu = going_on(clone, "rebase", "--onto", new, old)
    git(clone, "checkout", "-qf", "--detach", new)
    am_conflicts, am_cpu = going_on(clone, "am", "-3", mailbox)
    return applying, Counter(
        by_rebase=len(applying) - conflicts,
        rebase_cpu=rebase_cpu,
        committing_cpu=committing.cpu,
        by_am=len(applying) - am_conflicts,
        am_cpu=am_cpu,
    )


def by_patchkit(repository: Path, old: str, new: str, patches: list[Path], review: Path) -> Counter:
    before, after = (Fetcher(Recorder()).fetch(Source("git", str(repository), pin)).tree for pin in (old, new))
    progress = Progress()
    with measured() as applying:
        loaded = load_series(patches, Recorder())
        Carrier(before, before, StepMerger(), progress=progress).carry(loaded)
    with measured() as cost:
        changed = [path for path, stamp in after.manifest.items() if before.manifest.get(path) != stamp]
        series = Carrier(before, after, StepMerger(changed), progress=progress).carry(loaded)
    for step in series.steps:
        if step.state == State.MERGED:
            reasons = [f"# {hunk.file}:{hunk.line}: {hunk.message}\n" for hunk in step.merged.hunks if hunk.message]
            (review / f"{new}-{step.patch.name}").write_text("".join(reasons) + step.text(), errors="surrogateescape")
    return Counter((step.state.value for step in series.steps), applying_cpu=applying.cpu, merge_cpu=cost.cpu)


def main(review: Path, repository: Path, moves: list[str]) -> None:
    tune_collector()
    review.mkdir(parents=True, exist_ok=True)
    totals: Counter = Counter()
    with tempfile.TemporaryDirectory() as name:
        clone = Path(name)
        git(clone, "clone", "-q", "--shared", repository, ".")
        for old, new, folder in zip(moves[::3], moves[1::3], moves[2::3], strict=True):
            patches, row = by_git(clone, old, new, sorted(Path(folder).absolute().glob("*.patch")))
            row.update(by_patchkit(repository, old, new, patches, review), patches=len(patches))
            print(old, new, rounded(row), flush=True)
            totals.update(row)
    print("all", rounded(totals))


def rounded(row: Counter) -> dict[str, float]:
    return {name: round(value, 1) for name, value in row.items()}


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute(), sys.argv[3:])
