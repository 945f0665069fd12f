"""Replays a first build's Ninja log, and compares the time left that patchkit would have shown with the truth.

Usage: replay_time_left.py BUILD_FOLDER JOBS [GPU_TARGETS]. The log must be of one run, on a machine with a steady load.
"""

import sys
from pathlib import Path

from patchkit.build.estimate import Estimate
from patchkit.build.ninja import LogEntry, read_log


def errors(log: dict[str, LogEntry], jobs: int, gpu_targets: int = 1, earlier: dict[str, LogEntry] | None = None):
    """At the end of each file: the share of the time that has passed, and the share by which the estimate is off."""
    earlier = earlier or {}
    estimate = Estimate(list(log), earlier, gpu_targets, jobs, jobs)
    *moments, whole = sorted({entry.end for entry in log.values()})
    found = []
    for now in moments:
        done = {output: entry for output, entry in log.items() if entry.end <= now}
        left = estimate.seconds_left(earlier | done, now)
        if left is not None:
            found.append((now / whole, left / (whole - now) - 1))
    return found


def main(folder: str, jobs: str, gpu_targets: str = "1") -> None:
    found = errors(read_log(Path(folder)), int(jobs), int(gpu_targets))
    for tenth in range(1, 10):
        within = [error for share, error in found if int(share * 10) == tenth]
        if within:
            print(f"{tenth * 10}% to {tenth * 10 + 10}% of the time: off by {min(within):+.0%} to {max(within):+.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
