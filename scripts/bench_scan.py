"""Scans real trees for each ROCm generation, and times the scan and `--fix --no-compiler` in CPU seconds.

    python scripts/bench_scan.py [TREE ...]

A tree may be an unpacked source distribution. The default is the pinned llama.cpp.
"""

import json
import subprocess
import sys
import tempfile

from releases import folder_of, measured, release

from patchkit.ggml.rocm import GENERATIONS


def scan(tree: str, *flags: str) -> tuple[list[dict[str, str]], float]:
    """The errors, and the CPU time of the whole command."""
    with measured() as cost:
        run = subprocess.run([sys.executable, "-m", "patchkit", "scan", tree, "--json", *flags], capture_output=True)
    return [found for found in json.loads(run.stdout)["findings"] if found["severity"] == "error"], cost.cpu


def main(trees: list[str]) -> None:
    for tree in trees or [str(folder_of(release()))]:
        for rocm in GENERATIONS:
            errors, seconds = scan(tree, "--rocm", rocm)
            print(f"{tree}, ROCm {rocm}: {len(errors)} errors, {seconds:.2f} s", *sorted({e["kind"] for e in errors}))
            if errors:
                with tempfile.TemporaryDirectory() as cures:
                    left, fixing = scan(tree, "--rocm", rocm, "--fix", "--no-compiler", "-o", cures)
                print(f"  after --fix: {len(left)} errors, {fixing:.2f} s ({fixing / seconds:.1f} scans)")


if __name__ == "__main__":
    main(sys.argv[1:])
