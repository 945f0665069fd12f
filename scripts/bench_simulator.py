"""Times the default checks on one simulated card, with an empty cache and then warm, and counts the runs that pass.

    python scripts/bench_simulator.py BUILD_FOLDER [--rocm 6.4] [--target gfx1100] [--runs 20]

Times are CPU seconds of patchkit and all its tools. bench_build.py gives those of the cold build.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from simulated_checks import SimulatedChecks

from patchkit.results import Status


def cpu_seconds():
    return sum(os.times()[:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rocm", default="", help="the version that made the build")
    parser.add_argument("--target", default="gfx1100")
    parser.add_argument("--runs", type=int, default=20, help="the first of them is cold")
    options = parser.parse_args()
    folder = options.folder.resolve()
    checks = SimulatedChecks(folder, options.rocm)
    seconds, passed = [], 0
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PATCHKIT_CACHE"] = cache
        for number in range(1, options.runs + 1):
            start = cpu_seconds()
            results = checks.run(options.target, folder / "compile_commands.json")
            seconds.append(cpu_seconds() - start)
            passed += results[-1].status == Status.PASSED
            for check in results if number == 1 else results[-1:]:
                print(f"run {number}, {seconds[-1]:.1f} s: {check.name} {check.status}: {check.detail}", flush=True)
    print(f"{passed} of {options.runs} runs passed")
    print(f"cold, with the CPU's side of the comparison: {seconds[0]:.0f} s")
    if seconds[1:]:
        print(f"warm, without it: {statistics.median(seconds[1:]):.1f} s (median)")


if __name__ == "__main__":
    main()
