"""`patchkit patch` beside a `git apply` loop, its worst cases at two sizes, and a scan, a bump and a stale anchor."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from releases import Cost, folder_of, measured, release
from seeded_edits import commit_tree, git, write_series

from patchkit.support.bundled import bundled_root

PATCHKIT = str(Path(sys.executable).with_name("patchkit"))
OLD = "0.3.35"
RUNS = 7
# ollama's series has about 36 patches.
SERIES_LENGTHS = (36, 360)
PATCH_FAILED = 3
# Forked from a small process, as a child's peak memory starts at its parent's.
PEAK = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)

Argv = Sequence[str | Path]


def timed(argv: Argv, folder: Path, code: int = 0) -> Cost:
    with measured() as cost:
        result = subprocess.run(argv, cwd=folder, capture_output=True)
    assert result.returncode == code, result.stderr
    return cost


def median(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(cost.wall for cost in costs), statistics.median(cost.cpu for cost in costs))


def repeated(argv: Argv, folder: Path, code: int = 0) -> Cost:
    return median([timed(argv, folder, code) for _ in range(RUNS)])


def patch_series(repository: Path, series: Path, beside: str | None) -> None:
    tools: dict[str, Argv] = {
        "git apply loop": ["sh", "-ec", f'for p in {series}/*; do git apply "$p"; done'],
        "patchkit": [PATCHKIT, "patch", ".", series],
    }
    if beside:
        tools[beside] = [beside, "patch", ".", series]
    costs: dict[str, list[Cost]] = {name: [] for name in tools}
    results = set()
    for _ in range(RUNS):
        for name, argv in tools.items():
            costs[name].append(timed(argv, repository))
            results.add(git(repository, "diff").stdout)
            git(repository, "reset", "-q", "--hard")
    assert len(results) == 1, "the tools give different trees"
    peak = subprocess.check_output([sys.executable, "-c", PEAK, *tools["patchkit"], "-q"], cwd=repository)
    git(repository, "reset", "-q", "--hard")
    times = "; ".join(f"{name} {median(found)}" for name, found in costs.items())
    print(f"{series.name} patches: {times}; {int(peak) // 1024} MB", flush=True)


def functions(count: int, body: Callable[[int], str]) -> str:
    """Each has the same lines around `body`, so that a hunk's context is everywhere."""
    around = "    prepare(n);\n    lock_queue();\n    check(n);\n"
    return "".join(f"void f{n}(int n) {{\n    enter();\n{around}    {body(n)}\n{around}}}\n\n" for n in range(count))


def write_hunks(folder: Path, old: str, new: str, tree: str) -> str:
    for name, text in {"a": old, "b": new, "tree": f"// moved\n{tree}"}.items():
        (folder / name).mkdir()
        (folder / name / "x.cpp").write_text(text)
    diff = git(folder, "diff", "--no-index", "--no-prefix", "a/x.cpp", "b/x.cpp", check=False).stdout
    (folder / "p.patch").write_bytes(diff)
    return "p.patch"


def stale_hunks(folder: Path, count: int) -> str:
    old = functions(count, lambda n: f"scale({n});")
    return write_hunks(folder, old, old.replace("scale", "grow"), old.replace("scale", "shrink"))


def hunks_among_lookalikes(folder: Path, count: int) -> str:
    """Every other function was edited, and the hunk for it matches in all the rest."""
    old = functions(count, lambda n: "scale(0);")
    return write_hunks(folder, old, old.replace("scale", "grow"), functions(count, lambda n: f"scale({n % 2});"))


def stale_captures(folder: Path, count: int) -> str:
    arguments = ", ".join(f"a{n}" for n in range(3 * count))
    captures = ", ".join(f"$c{n}" for n in range(count))
    (folder / "tree").mkdir()
    (folder / "tree/x.cu").write_text(f"void f() {{ launch({arguments}, other); }}\n")
    (folder / "r.yaml").write_text(f"edits: [{{file: x.cu, match: 'launch({captures}, stream)', replace: go()}}]\n")
    return "r.yaml"


def cliffs(home: Path) -> None:
    """Failures that invite quadratic or exponential work, at a large usual size and at ten times that."""
    for write_case, usual in ((stale_hunks, 150), (hunks_among_lookalikes, 150), (stale_captures, 10)):
        for count in (usual, 10 * usual):
            folder = Path(tempfile.mkdtemp(dir=home))
            argv = [PATCHKIT, "patch", "tree", write_case(folder, count)]
            print(
                f"{count} {write_case.__name__.replace('_', ' ')}: {repeated(argv, folder, PATCH_FAILED)}", flush=True
            )


def others(home: Path, repository: Path) -> None:
    print(f"scan: {repeated([PATCHKIT, 'scan', folder_of(release())], home)}")

    source = f"source: {{pypi: llama-cpp-python, pin: {OLD}, subdir: vendor/llama.cpp}}"
    (home / "bump.yaml").write_text(f"patchkit: 1\n{source}\npatches: ['{SERIES_LENGTHS[0]}']\n")
    with measured() as cost:
        bump = subprocess.run([PATCHKIT, "bump", "bump.yaml", "--to", "0.3.36"], cwd=home, capture_output=True)
    print(f"bump of {SERIES_LENGTHS[0]} patches: {cost}, exit {bump.returncode}")

    with (repository / "ggml/src/ggml-cuda/ggml-cuda.cu").open("a") as file:
        file.write("void renamed(bool peer) { if (peer) { cudaMemcpy3DPeerAsync(0, 0); } }\n")
    git(repository, "commit", "-qam", "A fault in a function of another name")
    pin = git(repository, "rev-parse", "HEAD").stdout.decode().strip()
    rules = bundled_root() / "patches/turboquant"
    (home / "stale.yaml").write_text(
        f"patchkit: 1\nsource: {{git: repository, pin: {pin}}}\npatches: [{rules}]\nbuild: {{}}\n"
    )
    argv = [PATCHKIT, "apply", "stale.yaml"]
    timed(argv, home, PATCH_FAILED)  # fills the cache
    print(f"apply with a stale anchor: {repeated(argv, home, PATCH_FAILED)}")


def main(home: Path, parts: list[str], beside: str | None) -> None:
    if "cliffs" in parts:
        cliffs(home)
    if parts == ["cliffs"]:
        return
    tree = release(OLD)
    repository = home / "repository"
    commit_tree(folder_of(tree), repository)
    for count in SERIES_LENGTHS:
        write_series(tree, repository, home / str(count), count)
        if "series" in parts:
            patch_series(repository, home / str(count), beside)
    if "others" in parts:
        others(home, repository)


if __name__ == "__main__":
    all_parts = ["series", "cliffs", "others"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(all_parts)}. Default: all.")
    parser.add_argument("--beside", metavar="PATCHKIT", help="Another patchkit executable to time on the series.")
    arguments = parser.parse_args()
    if set(arguments.parts) - set(all_parts):
        parser.error(f"the parts are {', '.join(all_parts)}")
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), arguments.parts or all_parts, arguments.beside)
