"""How many compilers this machine can run at once."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

GPU_COMPILE_BYTES = 2 * 1024**3
"""Leaves room for a fork's larger kernels: upstream's largest takes about 700 MB."""


def _cgroup_numbers(name: str) -> list[int]:
    """Empty where the container sets no such limit."""
    with suppress(OSError, ValueError):
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    return []


def cores() -> int:
    count = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        count = len(os.sched_getaffinity(0))
    match _cgroup_numbers("cpu.max"):
        case [quota, period]:
            return min(count, math.ceil(quota / period))
    return count


def available_memory() -> int | None:
    limits = _cgroup_numbers("memory.max") + _cgroup_numbers("memory/memory.limit_in_bytes")
    with suppress(OSError):
        limits += [int(size) * 1024 for size in re.findall(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())]
    return min(limits, default=None)


def gpu_compile_slots(jobs: int, memory: int | None) -> int:
    if memory is None:
        return jobs
    return max(1, min(jobs, memory // GPU_COMPILE_BYTES))
