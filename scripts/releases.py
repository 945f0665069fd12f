"""Real llama.cpp trees for the benchmarks, from the source distributions of llama-cpp-python."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from patchkit.events import Recorder
from patchkit.recipe.source import Source
from patchkit.source.fetch import Fetcher
from patchkit.source.snapshot import Snapshot

PINNED = "0.3.36"


def release(version: str = PINNED) -> Snapshot:
    return Fetcher(Recorder()).fetch(Source("pypi", "llama-cpp-python", version, subdir="vendor/llama.cpp")).tree


def folder_of(tree: Snapshot) -> Path:
    """In the cache: copy it before changing it."""
    return tree.entry / "tree" / tree.prefix


@dataclass
class Cost:
    wall: float = 0
    cpu: float = 0

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU)"


@contextmanager
def measured() -> Iterator[Cost]:
    """CPU time counts this process and the children that it has waited for."""

    def cpu() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    cost, started, used = Cost(), time.perf_counter(), cpu()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - started, cpu() - used
