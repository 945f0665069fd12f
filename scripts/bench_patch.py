"""`patchkit patch` beside a `git apply` loop, then a scan, a bump and a stale anchor, all on the real tree."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from releases import folder_of, measured, release
from seeded_edits import commit_tree, git, write_series

from patchkit.support.bundled import bundled_root

PATCHKIT = str(Path(sys.executable).with_name("patchkit"))
OLD, RUNS = "0.3.35", 7
# Forked from a small process, as a child's peak memory starts at its parent's.
PEAK = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(argv: list[str | Path], folder: Path, code: int = 0) -> tuple[float, float]:
    with measured() as cost:
        result = subprocess.run(argv, cwd=folder, capture_output=True)
    assert result.returncode == code, result.stderr
    return cost.wall, cost.cpu


def medians(costs: list[tuple[float, float]]) -> tuple[float, float]:
    return statistics.median(wall for wall, _ in costs), statistics.median(cpu for _, cpu in costs)


def patch_series(repository: Path, series: Path) -> None:
    tools = {
        "git apply loop": ["sh", "-ec", f'for p in {series}/*; do git apply "$p"; done'],
        "patchkit": [PATCHKIT, "patch", ".", series],
    }
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in tools}
    results = set()
    for _ in range(RUNS):
        for name, argv in tools.items():
            costs[name].append(timed([*argv], repository))
            results.add(git(repository, "diff").stdout)
            git(repository, "reset", "-q", "--hard")
    assert len(results) == 1, "the two give different trees"
    peak = subprocess.check_output([sys.executable, "-c", PEAK, *tools["patchkit"], "-q"], cwd=repository)
    git(repository, "reset", "-q", "--hard")
    times = "; ".join("{} {:.2f} s ({:.2f} s of CPU)".format(name, *medians(found)) for name, found in costs.items())
    print(f"{series.name} patches: {times}; {int(peak) // 1024} MB", flush=True)


def main(home: Path) -> None:
    tree, repository = release(OLD), home / "repository"
    commit_tree(folder_of(tree), repository)
    for count in (36, 360):
        write_series(tree, repository, home / str(count), count)
        patch_series(repository, home / str(count))

    costs = [timed([PATCHKIT, "scan", folder_of(release())], home) for _ in range(RUNS)]
    print("scan: {:.2f} s ({:.2f} s of CPU)".format(*medians(costs)))

    source = f"source: {{pypi: llama-cpp-python, pin: {OLD}, subdir: vendor/llama.cpp}}"
    (home / "bump.yaml").write_text(f"patchkit: 1\n{source}\npatches: ['36']\n")
    argv = [PATCHKIT, "bump", "bump.yaml", "--to", "0.3.36"]
    with measured() as cost:
        code = subprocess.run(argv, cwd=home, capture_output=True).returncode
    print(f"bump of 36 patches: {cost}, exit {code}")

    with (repository / "ggml/src/ggml-cuda/ggml-cuda.cu").open("a") as file:
        file.write("void renamed(bool peer) { if (peer) { cudaMemcpy3DPeerAsync(0, 0); } }\n")
    git(repository, "commit", "-qam", "A fault in a function of another name")
    pin, rules = git(repository, "rev-parse", "HEAD").stdout.decode().strip(), bundled_root() / "patches/turboquant"
    (home / "stale.yaml").write_text(
        f"patchkit: 1\nsource: {{git: repository, pin: {pin}}}\npatches: [{rules}]\nbuild: {{}}\n"
    )
    costs = [timed([PATCHKIT, "apply", "stale.yaml"], home, code=3) for _ in range(RUNS + 1)][1:]
    print("apply with a stale anchor: {:.2f} s ({:.2f} s of CPU)".format(*medians(costs)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
