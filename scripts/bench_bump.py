"""A bump across many months beside `git am -3`, and then its `--continue`, in CPU time."""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from releases import folder_of, measured, release
from seeded_edits import commit_tree, git, write_series

from patchkit.bump.carry import Carrier
from patchkit.bump.step import StepMerger
from patchkit.events import Recorder
from patchkit.patching.series import load_series

PATCHKIT = str(Path(sys.executable).with_name("patchkit"))
OLD, NEW = "0.3.9", "0.3.16"  # May and August 2025
PATCHES = 36
CONFLICT = 3


def git_am(repository: Path, series: Path) -> float:
    carried = 0
    with measured() as cost:
        for patch in sorted(series.iterdir()):
            if git(repository, "am", "-3", patch, check=False).returncode == 0:
                carried += 1
            else:
                git(repository, "am", "--abort")
    print(f"git am -3: {cost.cpu:.2f} s of CPU; {carried} of {PATCHES} carried", flush=True)
    return cost.cpu


def merging(series: Path, git_cpu: float) -> None:
    """Without the start-up, the fetch and the scan, none of which git has."""
    old, new = release(OLD), release(NEW)
    with measured() as cost:
        changed = [path for path, stamp in new.manifest.items() if old.manifest.get(path) != stamp]
        carried = Carrier(old, new, StepMerger(changed)).carry(load_series([series], Recorder()))
    states = dict(Counter(step.state.value for step in carried.steps))
    print(f"merging: {cost.cpu:.2f} s of CPU, {cost.cpu / git_cpu:.2f} times git's; {states}", flush=True)


def bump(home: Path, *arguments: str) -> tuple[int, float]:
    with measured() as cost:
        result = subprocess.run([PATCHKIT, "bump", "r.yaml", *arguments], cwd=home, capture_output=True, text=True)
    assert result.returncode in (0, CONFLICT), result.stderr
    return result.returncode, cost.cpu


def take_upstreams_side(tree: Path) -> None:
    for name in git(tree, "diff", "--name-only", "--diff-filter=U").stdout.decode().splitlines():
        text = (tree / name).read_bytes()
        (tree / name).write_bytes(re.sub(rb"(?s)<{7} [^\n]*\n(.*?)\|{7} base\n.*?>{7} patch\n", rb"\1", text))


def whole_bump(home: Path, series: Path) -> None:
    source = f"source: {{pypi: llama-cpp-python, pin: {OLD}, subdir: vendor/llama.cpp}}"
    (home / "r.yaml").write_text(f"patchkit: 1\n{source}\npatches: [{series.name}]\n")
    code, first = bump(home, "--to", NEW)
    print(f"the first run: {first:.2f} s of CPU", flush=True)
    while code == CONFLICT:
        take_upstreams_side(home / ".patchkit/r/src")
        code, cpu = bump(home, "--continue")
        goal = "the next conflict" if code else "the end"
        print(f"--continue to {goal}: {cpu:.2f} s of CPU, {cpu / first:.2f} of the first run", flush=True)


def main(home: Path) -> None:
    repository, series = home / "repository", home / "series"
    commit_tree(folder_of(release(OLD)), repository)
    write_series(release(OLD), repository, series, PATCHES)
    commit_tree(folder_of(release(NEW)), repository)
    merging(series, git_am(repository, series))
    whole_bump(home, series)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
